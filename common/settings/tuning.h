/* The daemon's choices that engines need to know too. */
#pragma once

enum engine_choice {
    ENGINE_AUTO,
    ENGINE_CUDA,
    ENGINE_CPU,
};

enum wait_mode {
    WAIT_ADAPTIVE,
    WAIT_SPIN,
    WAIT_BLOCK,
};

enum transfer_mode {
    TRANSFER_AUTO,
    TRANSFER_COPY,
    TRANSFER_MAPPED,
};
