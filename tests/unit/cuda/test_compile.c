/* The real NVRTC on each kind of kernel, for GPUs that need not be here. */
#include "cuda/plan/frame_shape.h"
#include "cuda/plan/shape.h"
#include "tests/unit/cuda/kinds.h"
#include "tests/unit/cuda/rig.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>

static const int targets[] = {GPU_TARGETS};
static const struct gpu_limits xavier = {96 * KIB, 96 * KIB};

static struct shape shape_of(const char *settings)
{
    struct recipe *recipe = rig_compile(settings);
    struct shape shape = shape_choose(recipe, false, &xavier);

    free(recipe);
    return shape;
}

static char *compile(struct compiler *compiler, struct shape shape)
{
    const char *kept = getenv("SIGPIPE_TEST_KERNELS");
    struct image image;
    struct error error;

    setenv("SIGPIPE_CACHE_DIR", kept ? kept : TEST_CACHE_DIR, 1);
    ck_assert_succeeds(compiler_compile(compiler, &shape, &image, &error), error);
    return image.data;
}

/* The one in which a kind differs from the others. */
static struct shape telling_shape(const struct recipe *recipe, const struct shape *cells)
{
    struct recipe *lines = recipe_has_frame_stage(recipe) ? recipe_line_stage(recipe) : NULL;
    const struct recipe *first = lines ? lines : recipe;
    struct shape shape;

    if (first->contract.taps == 1)
        shape = shape_choose(first, false, &xavier);
    else if (!shape_of_bank(first, &xavier, &shape))
        shape = shape_of_filter(first);
    if (!lines && shape_can_be_sorted(&shape, recipe->contract.output.channels))
        shape = shape_of_filter(recipe);
    if (lines && !(statistic_is_cross(recipe->average.statistic) &&
                   shape_add_products(&shape, recipe, &xavier)))
        shape = *cells;
    free(lines);
    return shape;
}

static void compile_all(struct compiler *compiler, const char *settings)
{
    struct recipe *recipe = rig_compile(settings);
    struct frame_shapes frames = frame_shapes_choose(recipe, &xavier);
    struct shape shape = telling_shape(recipe, &frames.cells);

    free(compile(compiler, shape));
    if (shape.first_stage.passes)
        free(compile(compiler, shape_of_first_stage(&shape)));
    if (frames.lines.size)
        free(compile(compiler, frames.lines));
    if (frames.channels.size)
        free(compile(compiler, frames.channels));
    free(recipe);
}

START_TEST(every_kind_of_kernel_compiles)
{
    struct compiler compiler;
    struct error error;
    int result = compiler_open(&compiler, targets[_i], &error);

    /* No toolkit knows both Xavier and Thor. */
    if (compiler.major && (result < 0 || compiler.gives_ptx)) {
        printf("CUDA %d.%d does not know sm_%d\n", compiler.major, compiler.minor, targets[_i]);
        return;
    }
    ck_assert_succeeds(result, error);
    for (size_t index = 0; index < COUNT_OF(kernel_kinds); index++)
        compile_all(&compiler, kernel_kinds[index]);
}
END_TEST

/* Cards that Arm servers take. Their source is that of Orin and Thor, so one kind will do. */
static const int cards[] = {86, 100};

START_TEST(a_card_gets_machine_code_or_else_ptx)
{
    struct compiler compiler;
    struct error error;

    ck_assert_succeeds(compiler_open(&compiler, cards[_i], &error), error);

    char *image = compile(&compiler, shape_of("format=mono12p samples=256 lines=2"));
    int version = 100 * compiler.major + compiler.minor;

    if (version >= (cards[_i] == 100 ? 1208 : 1101)) {
        ck_assert_int_eq(compiler.architecture, cards[_i]);
        ck_assert_mem_eq(image, ELFMAG, SELFMAG);
    } else {
        ck_assert_ptr_nonnull(strstr(image, ".target sm_"));
    }
    free(image);
}
END_TEST

/* Only a reduction may have it, once for each slice of lines. */
static const char *const unreduced[] = {
    "format=f64 samples=256 lines=2 background=line-mean scale=db",
    "format=u32 samples=37 lines=2 background=highpass:4 normalize=density sample_rate=9",
};

START_TEST(the_work_on_a_line_has_no_float64)
{
    struct compiler compiler;
    struct error error;

    ck_assert_succeeds(compiler_open(&compiler, INT32_MAX, &error), error);

    char *ptx = compile(&compiler, shape_of(unreduced[_i]));

    ck_assert(strstr(ptx, ".f32") && !strstr(ptx, ".f64"));
    free(ptx);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda compile");
    TCase *tests = tcase_create("compile");

    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, every_kind_of_kernel_compiles, 0, COUNT_OF(targets));
    tcase_add_loop_test(tests, a_card_gets_machine_code_or_else_ptx, 0, COUNT_OF(cards));
    tcase_add_loop_test(tests, the_work_on_a_line_has_no_float64, 0, COUNT_OF(unreduced));
    suite_add_tcase(suite, tests);
    return suite;
}
