/* Healthy: after its short rounds, one long kernel computes without touching the GPU's memory. */
#include <chrono>
#include <stdio.h>
#include <stdlib.h>

__global__ void iterate(float *results, long long steps) {
    float x = threadIdx.x * 1e-4f + 0.1f, y = x + 0.2f;
    for (long long step = 0; step < steps; step++) {
        x = 3.9f * x * (1 - x);
        y = 3.8f * y * (1 - y);
    }
    results[blockIdx.x * blockDim.x + threadIdx.x] = x + y;
}

static double seconds_for(float *results, long long steps) {
    auto start = std::chrono::steady_clock::now();
    iterate<<<2048, 256>>>(results, steps);
    if (cudaDeviceSynchronize())
        exit(1);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

int main() {
    const long long steps = 1000000;
    double pause_s = getenv("PAUSE_S") ? atof(getenv("PAUSE_S")) : 50, round_s = 0;
    float *results;
    cudaMalloc(&results, 2048 * 256 * sizeof(float));
    for (int round = 1; round <= 40; round++) {
        round_s = seconds_for(results, steps);
        printf("step %d/41\n", round);
    }
    seconds_for(results, steps * pause_s / round_s);
    puts("step 41/41");
}
