/* The followers that open pages use: one of each kind for a stream, shared by all. */
#include "client/tools/view/followers.h"

#include "common/base/clock.h"

#include <errno.h>
#include <string.h>

#define ATTACH_NS (2 * NS_PER_S)
#define FORGET_NS (120 * NS_PER_S) /* a hidden tab may run its timers only once a minute */
#define IN_USE_NS (2 * NS_PER_S)

/* Its own; else a vacant one; else the one that has been unused for longest, which is vacated. */
static struct follower_place *find(struct followers *followers, const struct follower *wanted)
{
    struct follower_place *oldest = NULL;

    for (struct follower_place *place = followers->all; place < followers->all + MOST_FOLLOWERS;
         place++) {
        const struct follower *held = place->follower;

        if (held && held->kind == wanted->kind && strcmp(held->stream, wanted->stream) == 0)
            return place;
        if (!place->borrowers && (!oldest || place->used_ns < oldest->used_ns))
            oldest = place;
    }
    if (!oldest || !oldest->follower)
        return oldest;
    if (clock_now_ns() - oldest->used_ns < IN_USE_NS)
        return NULL;
    follower_close(oldest->follower);
    *oldest = (struct follower_place){0};
    return oldest;
}

static int enter(struct followers *followers, const struct follower *wanted,
                 struct follower **follower, struct error *error)
{
    struct follower_place *place = find(followers, wanted);

    if (!place)
        return error_set(error, -EBUSY, "the view follows %d streams already; close a page",
                         MOST_FOLLOWERS);
    int result = place->follower ? 0 : follower_open(wanted, &place->follower, error);

    place->borrowers += result == 0;
    *follower = place->follower;
    return result;
}

int followers_borrow(struct followers *followers, const struct follower_kind *kind,
                     const char *stream, struct follower **follower, struct error *error)
{
    uint64_t deadline = clock_now_ns() + ATTACH_NS;
    struct follower wanted = {kind, followers->runtime_dir,
                              .volume_bytes = followers->volume_bytes};

    if (name_check(stream, error) < 0)
        return -EINVAL;
    snprintf(wanted.stream, sizeof wanted.stream, "%s", stream);
    pthread_mutex_lock(&followers->lock);
    int result = enter(followers, &wanted, follower, error);

    pthread_mutex_unlock(&followers->lock);
    if (result < 0)
        return result;
    pthread_mutex_lock(&(*follower)->lock);
    if ((*follower)->result < 0) {
        (*follower)->result = -EAGAIN;
        pthread_cond_broadcast(&(*follower)->changed);
    }
    while ((*follower)->result == -EAGAIN && follower_await(*follower, deadline))
        continue;
    result = (*follower)->result;
    if (result < 0) {
        *error = (*follower)->why;
        followers_return(followers, *follower, 0);
    }
    return result;
}

void followers_return(struct followers *followers, struct follower *follower, uint64_t stay_ns)
{
    bool is_of_use = follower->description;

    pthread_mutex_unlock(&follower->lock);
    pthread_mutex_lock(&followers->lock);
    for (struct follower_place *place = followers->all; place < followers->all + MOST_FOLLOWERS;
         place++) {
        if (place->follower != follower)
            continue;
        place->borrowers--;
        place->used_ns = clock_now_ns();
        if (is_of_use)
            place->expires_ns =
                max_u64(place->expires_ns, place->used_ns + max_u64(stay_ns, FORGET_NS));
    }
    pthread_mutex_unlock(&followers->lock);
}

static void close_expired(struct followers *followers, uint64_t now)
{
    for (struct follower_place *place = followers->all; place < followers->all + MOST_FOLLOWERS;
         place++) {
        pthread_mutex_lock(&followers->lock);
        struct follower *expired =
            !place->borrowers && place->expires_ns < now ? place->follower : NULL;

        if (expired)
            *place = (struct follower_place){0};
        pthread_mutex_unlock(&followers->lock);
        if (expired)
            follower_close(expired);
    }
}

void followers_sweep(struct followers *followers)
{
    close_expired(followers, clock_now_ns());
}

void followers_free(struct followers *followers)
{
    close_expired(followers, UINT64_MAX);
}
