/* How much of the machine this process may use. */
#pragma once

#include <stdint.h>

/* The cores of its affinity mask, or fewer under a cgroup's quota. At least 1. */
uint32_t machine_cores(void);

/* The bytes of the machine's memory, or of its cgroup's limit. */
uint64_t machine_memory(void);
