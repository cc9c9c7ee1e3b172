/* Turns the return codes of CUDA and cuFFT into the back end's errors, with cause and remedy. */
#pragma once

#include "common/base/error.h"

#include <cuda_runtime_api.h>
#include <cufft.h>

/* Each gives 0 for success. `doing` completes "cannot ...". */
int check_cuda(cudaError_t code, const char *doing, struct error *error);
int check_cufft(cufftResult code, const char *doing, struct error *error);

/* Whether a driver is there that can run this engine, and if so how many GPUs it sees. */
int check_driver(int *devices, struct error *error);

/* Loads a kernel, so that its first launch does not have to. */
int check_kernel(const void *kernel, const struct cudaDeviceProp *gpu, struct error *error);

/* The versions of the driver and the runtime, the GPU's architecture, and those compiled for. */
int describe_software(const struct cudaDeviceProp *gpu, char *text, size_t size,
                      struct error *error);
