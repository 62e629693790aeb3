/* A stand-in libnvidia-ml.so.1. Each call reads $FAKE_NVML/<gpu>, a file of "key value" lines.
 *
 * A missing key is NOT_SUPPORTED. "fault <code>" makes every call on that GPU fail, "block <key>"
 * makes the call for that key (or "any") wait until the line is gone, and "crash" ends the process.
 * $FAKE_NVML/driver does the same for the calls that name no GPU.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7, DRIVER = -1, TEXT = 256 };
typedef unsigned long long u64;
typedef void *handle;

static int lookup(long gpu, const char *key, char *value) {
    char path[4096], line[2 * TEXT];
    if (gpu == DRIVER) snprintf(path, sizeof path, "%s/driver", getenv("FAKE_NVML"));
    else snprintf(path, sizeof path, "%s/%ld", getenv("FAKE_NVML"), gpu);
    FILE *file = fopen(path, "r");
    int found = 0;
    size_t length = strlen(key);
    while (file && !found && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = 0;
        found = !strncmp(line, key, length) && line[length] == ' ';
        if (found) snprintf(value, TEXT, "%.255s", line + length + 1);
    }
    if (file) fclose(file);
    return found;
}

static int query(long gpu, const char *key, char *value) {
    while (lookup(gpu, "block", value) && (!strcmp(value, key) || !strcmp(value, "any")))
        usleep(20000);
    if (lookup(gpu, "crash", value)) raise(SIGSEGV);
    if (lookup(gpu, "fault", value)) return atoi(value);
    return lookup(gpu, key, value) ? OK : NOT_SUPPORTED;
}

static long index_of(handle device) { return (intptr_t)device - 1; }

static int text(long gpu, const char *key, char *out, unsigned size) {
    char value[TEXT];
    int status = query(gpu, key, value);
    if (status == OK) snprintf(out, size, "%s", value);
    return status;
}

static int number(long gpu, const char *key, unsigned *out) {
    char value[TEXT];
    int status = query(gpu, key, value);
    if (status == OK) *out = strtoul(value, NULL, 10);
    return status;
}

const char *nvmlErrorString(int status) { return status == 3 ? "Not Supported" : "Stand-in error"; }
int nvmlInitWithFlags(unsigned flags) { return number(DRIVER, "count", &flags); }
int nvmlShutdown(void) { return OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { return number(DRIVER, "count", count); }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(DRIVER, "version", out, size); }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, handle *device) {
    char value[TEXT];
    *device = (handle)(intptr_t)(index + 1);
    return query(index, "bus_id", value);
}

int nvmlDeviceGetName(handle d, char *out, unsigned size) { return text(index_of(d), "name", out, size); }
int nvmlDeviceGetUtilizationRates(handle d, unsigned *rates) { return number(index_of(d), "util", rates); }
int nvmlDeviceGetPowerUsage(handle d, unsigned *mw) { return number(index_of(d), "power_mw", mw); }
int nvmlDeviceGetEnforcedPowerLimit(handle d, unsigned *mw) { return number(index_of(d), "limit_mw", mw); }
int nvmlDeviceGetTemperature(handle d, int sensor, unsigned *c) { return number(index_of(d), "temp_c", c); }

struct pci { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; };
int nvmlDeviceGetPciInfo_v3(handle d, struct pci *pci) {
    return text(index_of(d), "bus_id", pci->bus_id, sizeof pci->bus_id);
}

struct memory { u64 total, free, used; };
struct memory_v2 { unsigned version; u64 total, reserved, free, used; };

static int memory(handle d, struct memory_v2 *out) {
    char value[TEXT];
    int status = query(index_of(d), "memory", value);
    if (status == OK) sscanf(value, "%llu %llu %llu", &out->used, &out->reserved, &out->total);
    out->free = out->total - out->used - out->reserved;
    return status;
}

int nvmlDeviceGetMemoryInfo(handle d, struct memory *out) {
    struct memory_v2 m = {0};
    int status = memory(d, &m);
    *out = (struct memory){m.total, m.free, m.used + m.reserved};
    return status;
}

#ifndef OLD_DRIVER
int nvmlDeviceGetMemoryInfo_v2(handle d, struct memory_v2 *out) { return memory(d, out); }

struct process { unsigned pid; u64 used; unsigned gpu_instance, compute_instance; };
int nvmlDeviceGetComputeRunningProcesses_v3(handle d, unsigned *count, struct process *out) {
    char value[TEXT], *next = value;
    int status = query(index_of(d), "processes", value), consumed;
    if (status != OK) return status;
    unsigned room = *count;
    struct process p = {0};
    for (*count = 0; sscanf(next, "%u:%llu%n", &p.pid, &p.used, &consumed) == 2; next += consumed)
        if (++*count <= room) out[*count - 1] = p;
    return *count <= room ? OK : INSUFFICIENT_SIZE;
}
#endif
