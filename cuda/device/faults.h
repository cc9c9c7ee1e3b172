/* Turns the return codes of CUDA and cuFFT into the back end's errors, with cause and remedy. */
#pragma once

#include "cuda/compile/compiler.h"

#include <cuda_runtime_api.h>
#include <cufft.h>

/* Each gives 0 for success. `doing` completes "cannot ...". */
int check_cuda(cudaError_t code, const char *doing, struct error *error);
int check_driver_call(CUresult code, const char *doing, struct error *error);
int check_cufft(cufftResult code, const char *doing, struct error *error);

/* Whether a driver is there that can run this engine, and if so how many GPUs it sees. */
int check_driver(int *devices, struct error *error);

/* The GPU's architecture, and the versions of the driver, the runtime and the compiler. */
int describe_software(const struct cudaDeviceProp *gpu, const struct compiler *compiler, char *text,
                      size_t size, struct error *error);
