#!/bin/sh
# Usage: run.sh OLD_PYTHON CYCLES
# Boots Debian's kernel in QEMU, with no network, and runs cycles.py there. The guest sees the
# host's /usr, the checkout and both Pythons, read-only. All it needs is built under build/qemu.
set -eu
here=$(dirname "$(readlink -f "$0")")
checkout=${here%/benchmarks/qemu}
build=$checkout/build/qemu
mkdir -p "$build"
cd "$build"

if [ ! -e old/installed ]; then
    "$1" -m venv old
    old/bin/pip install --quiet openvino==2021.4.2 libusb-package
    touch old/installed
fi

if [ ! -d kernel ]; then
    image=$(apt-cache depends linux-image-amd64 | awk '/Depends/ { print $2; exit }')
    apt-get download "$image" busybox-static
    dpkg-deb -x busybox-static*.deb busybox
    dpkg-deb -x linux-image*.deb kernel
fi

add_module() {  # after those that it depends on
    set -- "$(find kernel/lib/modules -name "$(echo "$1" | sed 's/[-_]/[-_]/g').ko" | head -1)"
    [ ! -e "initrd.d/modules/${1##*/}" ] || return 0
    for needed in $(grep -aoP 'depends=\K[-\w,]*' "$1" | head -1 | tr , ' '); do
        add_module "$needed"
    done
    cp "$1" initrd.d/modules/
    echo "${1##*/}" >>initrd.d/modules/order
}
rm -rf initrd.d
mkdir -p initrd.d/bin initrd.d/modules
cp busybox/bin/busybox initrd.d/bin/
cp "$here/init" initrd.d/
for module in virtio_pci 9pnet_virtio 9p dummy_hcd usb_f_fs; do add_module $module; done

prefix_of() { "$1" -c 'import sys; print(sys.base_prefix)'; }
printf '%s\n' /usr "$checkout" "$(prefix_of old/bin/python)" \
    "$(prefix_of "$checkout/.venv/bin/python")" | sort -u >initrd.d/shares
echo "cd '$checkout' && .venv/bin/python -u -m benchmarks.qemu.cycles '$build/old' $2" >initrd.d/job
(cd initrd.d && find . | cpio -o -H newc --quiet) >initrd

set --
while read -r folder; do
    set -- "$@" -virtfs "local,path=$folder,mount_tag=share$(($# / 2)),security_model=none,readonly=on"
done <initrd.d/shares
qemu-system-x86_64 -accel tcg -cpu max -m 2048 -nic none -display none -monitor none \
    -serial stdio -no-reboot -vga none "$@" -kernel kernel/boot/vmlinuz-* -initrd initrd \
    -append "console=ttyS0 quiet panic=-1" </dev/null | tee console.log
grep -q GUEST_EXIT=0 console.log
