/* Hung: from frame 41 on, every block of a kernel polls a flag that nobody sets. */
#include <stdio.h>
#include <unistd.h>

__global__ void wait_for(volatile int *flag, int frame) {
    /* It gives up after five minutes, so that a lost run frees the GPU. */
    for (long long start = clock64(); *flag < frame && clock64() - start < 600000000000;) {}
}

int main() {
    int *flag, last = 40;
    cudaMalloc(&flag, sizeof last);
    cudaMemcpy(flag, &last, sizeof last, cudaMemcpyHostToDevice);
    for (int frame = 1; frame <= 500; frame++) {
        if (frame > last)
            fclose(fopen("hang-began", "w"));
        wait_for<<<1024, 256>>>(flag, frame);
        cudaDeviceSynchronize(); // HANG
        printf("frame %d/500\n", frame);
        usleep(80000);
    }
}
