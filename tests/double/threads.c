/* Runs a kernel's threads as fibers. Built without sanitizers, which cannot follow their stacks. */
#include "tests/double/threads.h"

#include <pthread.h>
#include <stdlib.h>
#include <ucontext.h>

#define MAX_THREADS 512
#define STACK_BYTES (64 * KIB + 320) /* not a power of two, which would crowd the cache */

/* The compiler's own jumps, unlike swapcontext(), make no system call. */
typedef void *jump_buffer[5];

struct fiber {
    jump_buffer place;
    bool is_made;
    bool is_running;
    float offered;
    _Alignas(64) char stack[STACK_BYTES];
};

/* One kernel runs at a time, whichever thread of the process waits for it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct fiber fibers[MAX_THREADS];
static jump_buffer scheduler;
static void (*kernel)(struct launch);
static const struct launch *argument;
static uint32_t blocks_run;

struct coordinates threads_current;

static __attribute__((noinline, noreturn)) void jump(jump_buffer to)
{
    __builtin_longjmp(to, 1);
}

static __attribute__((noinline)) void change(jump_buffer from, jump_buffer to)
{
    if (!__builtin_setjmp(from))
        jump(to);
}

void threads_barrier(void)
{
    change(fibers[threads_current.thread.x].place, scheduler);
}

float threads_swap(float value, uint32_t apart)
{
    fibers[threads_current.thread.x].offered = value;
    threads_barrier();
    value = fibers[threads_current.thread.x ^ apart].offered;
    threads_barrier();
    return value;
}

static void serve(void)
{
    for (;;) {
        kernel(*argument);
        fibers[threads_current.thread.x].is_running = false;
        threads_barrier();
    }
}

static __attribute__((noinline)) void make(struct fiber *fiber)
{
    static ucontext_t context;

    fiber->is_made = true;
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = sizeof(fiber->stack)};
    makecontext(&context, serve, 0);
    if (!__builtin_setjmp(scheduler))
        setcontext(&context);
}

/* Blocks take their threads in rising and falling order by turns, so a missing barrier shows. */
static void run_block(uint32_t threads)
{
    bool falls = blocks_run++ % 2;

    for (uint32_t thread = 0; thread < threads; thread++)
        fibers[thread].is_running = true;
    for (uint32_t running = threads; running > 0;) {
        for (uint32_t turn = 0; turn < threads; turn++) {
            uint32_t thread = falls ? threads - 1 - turn : turn;
            struct fiber *fiber = &fibers[thread];

            if (!fiber->is_running)
                continue;
            threads_current.thread.x = thread;
            if (fiber->is_made)
                change(scheduler, fiber->place);
            else
                make(fiber);
            running -= !fiber->is_running;
        }
    }
}

void threads_run(const struct grid *grid, const struct launch *tile, void *shared)
{
    if (grid->threads > MAX_THREADS)
        abort();
    pthread_mutex_lock(&lock);
    kernel = threads_kernels[grid->kernel];
    argument = tile;
    threads_current =
        (struct coordinates){.grid = {grid->blocks}, .shared = shared, .shape = grid->shape};
    for (; threads_current.block.x < grid->blocks; threads_current.block.x++) {
        memset(shared, 0xff, grid->shared_bytes);
        run_block(grid->threads);
    }
    pthread_mutex_unlock(&lock);
}
