/* The ring, the mailbox and the doorbell, alone and between two threads. */
#include "tests/unit/suite.h"

#include "common/ipc/doorbell.h"
#include "common/ipc/link.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define LENGTH 4
#define ROUND_TRIPS 20000

struct entry {
    uint64_t words[RING_ENTRY_BYTES / sizeof(uint64_t)];
};

static void *memory;
static struct link daemon_side, client_side;
static int daemon_socket, client_socket;

static void set_up(void)
{
    int sockets[2];

    memory = aligned_alloc(FALSE_SHARING_BYTES, link_bytes(LENGTH));
    memset(memory, 0, link_bytes(LENGTH));
    daemon_side = client_side = link_view(memory, LENGTH);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    daemon_socket = sockets[0];
    client_socket = sockets[1];
}

static void tear_down(void)
{
    close(daemon_socket);
    close(client_socket);
    free(memory);
}

static struct entry numbered(uint64_t number)
{
    struct entry entry;

    for (size_t i = 0; i < sizeof entry / sizeof number; i++)
        entry.words[i] = number + i;
    return entry;
}

static bool has_number(const struct entry *entry, uint64_t number)
{
    struct entry expected = numbered(number);

    return memcmp(entry, &expected, sizeof expected) == 0;
}

static void put(struct ring *ring, uint64_t number)
{
    struct entry entry = numbered(number);

    ring_put(ring, &entry);
}

START_TEST(an_entry_is_seen_only_once_published_and_then_only_once)
{
    struct entry entry;

    put(&daemon_side.offered, 7);
    ck_assert(!ring_next(&client_side.offered, &entry));
    ck_assert(ring_publish(&daemon_side.offered));
    ck_assert(!ring_publish(&daemon_side.offered));
    ck_assert(ring_next(&client_side.offered, &entry) && has_number(&entry, 7));
    ck_assert(!ring_next(&client_side.offered, &entry));
}
END_TEST

START_TEST(a_full_ring_keeps_its_order_where_the_count_wraps)
{
    struct ring *writer = &daemon_side.offered, *reader = &client_side.offered;
    struct entry entry;

    writer->cursor = writer->shared = reader->cursor = reader->shared = UINT64_MAX - 1;
    for (uint64_t i = 0; i < LENGTH; i++)
        put(writer, i);
    ring_publish(writer);
    for (uint64_t i = 0; i < LENGTH; i++)
        ck_assert(ring_next(reader, &entry) && has_number(&entry, i));
    ring_acknowledge(reader);
    ck_assert_uint_eq(ring_acknowledged(writer), LENGTH - 2);
}
END_TEST

START_TEST(a_count_that_cannot_be_is_refused_and_gives_no_entry)
{
    struct ring *reader = &daemon_side.returned;
    const uint64_t claims[] = {9, 10 + LENGTH + 1, UINT64_MAX};
    struct entry entry;

    reader->cursor = reader->shared = 10;
    word_store(&reader->memory->published, claims[_i]);
    ck_assert_int_eq(ring_refresh(reader), -EPROTO);
    ck_assert(!ring_take(reader, &entry));
}
END_TEST

START_TEST(an_entry_is_claimed_or_recalled_but_not_both)
{
    struct ring *writer = &daemon_side.offered, *reader = &client_side.offered;
    struct entry entries[3];

    for (uint64_t i = 0; i < 3; i++)
        put(writer, i);
    ring_publish(writer);
    ck_assert_uint_eq(ring_claim(reader, entries, 2), 2);
    ck_assert(has_number(&entries[0], 0) && has_number(&entries[1], 1));
    ck_assert_uint_eq(ring_recall(writer), 2);
    ck_assert_uint_eq(ring_claim(reader, entries, 3), 0);
    put(writer, 7);
    ring_publish(writer);
    ck_assert_uint_eq(ring_claim(reader, entries, 3), 1);
    ck_assert(has_number(&entries[0], 7));
}
END_TEST

START_TEST(a_letter_is_taken_or_withdrawn_but_not_both)
{
    struct mailbox *mailbox = &daemon_side.memory->mailbox;
    struct entry first[2] = {numbered(1), numbered(2)}, second[2] = {numbered(3), numbered(4)};
    struct entry read[2];

    ck_assert(!mailbox_take(mailbox, read));
    mailbox_post(mailbox, 0, first);
    ck_assert(mailbox_withdraw(mailbox) && !mailbox_take(mailbox, read));
    mailbox_post(mailbox, 1, second);
    ck_assert(mailbox_take(mailbox, read) && !mailbox_withdraw(mailbox));
    ck_assert_mem_eq(read, second, sizeof read);
}
END_TEST

START_TEST(a_doorbell_rings_once_for_each_raising_of_the_flag)
{
    struct word *flag = &daemon_side.memory->client_asleep;

    doorbell_ring(flag, daemon_socket);
    ck_assert_int_eq(doorbell_drain(client_socket), 0);
    sleeper_set(flag, true);
    doorbell_ring(flag, daemon_socket);
    doorbell_ring(flag, daemon_socket);
    ck_assert_int_eq(doorbell_drain(client_socket), 1);
}
END_TEST

START_TEST(a_peer_that_never_reads_or_has_gone_cannot_stop_the_ringer)
{
    struct word *flag = &daemon_side.memory->client_asleep;
    int waiting = 0;

    while (send(daemon_socket, "", 1, MSG_DONTWAIT) == 1)
        waiting++;
    sleeper_set(flag, true);
    doorbell_ring(flag, daemon_socket);
    ck_assert_int_lt(doorbell_drain(client_socket), waiting);

    shutdown(client_socket, SHUT_RDWR);
    sleeper_set(flag, true);
    doorbell_ring(flag, daemon_socket);
    ck_assert_int_eq(doorbell_drain(daemon_socket), -ECONNRESET);
}
END_TEST

/* It sleeps with no time limit, so a lost wake-up is a test that times out. */
static void await(struct ring *ring, struct word *flag, int socket, struct entry *entry)
{
    struct pollfd bell = {.fd = socket, .events = POLLIN};

    for (;;) {
        doorbell_drain(socket);
        sleeper_set(flag, true);
        sleeper_fence();
        if (ring_next(ring, entry))
            return;
        poll(&bell, 1, -1);
    }
}

static void *echo(void *unused)
{
    struct entry entry;

    for (int i = 0; i < ROUND_TRIPS; i++) {
        await(&client_side.offered, &client_side.memory->client_asleep, client_socket, &entry);
        ring_put(&client_side.returned, &entry);
        ring_publish(&client_side.returned);
        doorbell_ring(&client_side.memory->daemon_asleep, client_socket);
    }
    return unused;
}

START_TEST(two_threads_that_sleep_pass_every_entry_whole_and_in_order)
{
    uint64_t sent = 0, whole = 0;
    struct entry entry;
    pthread_t client;

    ck_assert_int_eq(pthread_create(&client, NULL, echo, NULL), 0);
    for (uint64_t back = 0; back < ROUND_TRIPS; back++) {
        while (sent < ROUND_TRIPS && sent - back < LENGTH)
            put(&daemon_side.offered, sent++);
        ring_publish(&daemon_side.offered);
        doorbell_ring(&daemon_side.memory->client_asleep, daemon_socket);
        await(&daemon_side.returned, &daemon_side.memory->daemon_asleep, daemon_socket, &entry);
        whole += has_number(&entry, back);
    }
    pthread_join(client, NULL);
    ck_assert_uint_eq(whole, ROUND_TRIPS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ring");
    TCase *cases = tcase_create("ring");

    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_set_timeout(cases, 25);
    tcase_add_test(cases, an_entry_is_seen_only_once_published_and_then_only_once);
    tcase_add_test(cases, a_full_ring_keeps_its_order_where_the_count_wraps);
    tcase_add_loop_test(cases, a_count_that_cannot_be_is_refused_and_gives_no_entry, 0, 3);
    tcase_add_test(cases, an_entry_is_claimed_or_recalled_but_not_both);
    tcase_add_test(cases, a_letter_is_taken_or_withdrawn_but_not_both);
    tcase_add_test(cases, a_doorbell_rings_once_for_each_raising_of_the_flag);
    tcase_add_test(cases, a_peer_that_never_reads_or_has_gone_cannot_stop_the_ringer);
    tcase_add_test(cases, two_threads_that_sleep_pass_every_entry_whole_and_in_order);
    suite_add_tcase(suite, cases);
    return suite;
}
