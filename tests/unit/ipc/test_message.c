/* Messages, and the descriptors that travel with them. */
#include "tests/unit/suite.h"

#include "common/ipc/message.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static int sender, receiver, pipe_out, pipe_in;
static char text[16];

static void set_up(void)
{
    int fds[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, fds), 0);
    sender = fds[0];
    receiver = fds[1];
    ck_assert_int_eq(pipe2(fds, O_NONBLOCK), 0);
    pipe_out = fds[0];
    pipe_in = fds[1];
}

/* Afterwards the pipe is at its end exactly when every copy that was sent has been closed. */
static void send_pipe_in(void)
{
    struct message_fds fds = {{pipe_in, pipe_in, pipe_in, pipe_in}, MESSAGE_MAX_FDS};

    ck_assert_int_eq(message_send(sender, "hello", sizeof "hello", &fds), 0);
    close(pipe_in);
}

START_TEST(descriptors_arrive_with_their_message_and_close_on_exec)
{
    struct message_fds fds;

    send_pipe_in();
    ck_assert_int_eq(message_receive(receiver, text, sizeof text, &fds), sizeof "hello");
    ck_assert_str_eq(text, "hello");
    ck_assert_uint_eq(fds.count, MESSAGE_MAX_FDS);
    ck_assert(fcntl(fds.items[0], F_GETFD) & FD_CLOEXEC);
    ck_assert(read(pipe_out, text, 1) < 0 && errno == EAGAIN);
    message_fds_close(&fds);
    ck_assert_int_eq(read(pipe_out, text, 1), 0);
}
END_TEST

START_TEST(descriptors_that_nobody_asked_for_are_closed)
{
    send_pipe_in();
    ck_assert_int_eq(message_receive(receiver, text, sizeof text, NULL), sizeof "hello");
    ck_assert_int_eq(read(pipe_out, text, 1), 0);
}
END_TEST

START_TEST(a_message_too_long_gives_its_whole_length_and_leaves_nothing_behind)
{
    ck_assert_int_eq(message_send(sender, "0123456789", 10, NULL), 0);
    ck_assert_int_eq(message_receive(receiver, text, 4, NULL), 10);
    ck_assert_str_eq(text, "0123");
    ck_assert_int_eq(message_receive(receiver, text, sizeof text, NULL), -EAGAIN);
}
END_TEST

START_TEST(a_refusal_is_read_even_where_the_hello_never_was)
{
    ck_assert_int_eq(message_send(receiver, "hello", sizeof "hello", NULL), 0);
    ck_assert_int_eq(message_send(sender, "no", sizeof "no", NULL), 0);
    close(sender);
    ck_assert_int_eq(message_receive(receiver, text, sizeof text, NULL), sizeof "no");
    ck_assert_int_eq(message_receive(receiver, text, sizeof text, NULL), -ECONNRESET);
}
END_TEST

START_TEST(sending_to_a_peer_that_has_gone_is_an_error_and_no_signal)
{
    close(receiver);
    ck_assert_int_eq(message_send(sender, "hello", sizeof "hello", NULL), -EPIPE);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("message");
    TCase *cases = tcase_create("message");

    tcase_add_checked_fixture(cases, set_up, NULL);
    tcase_add_test(cases, descriptors_arrive_with_their_message_and_close_on_exec);
    tcase_add_test(cases, descriptors_that_nobody_asked_for_are_closed);
    tcase_add_test(cases, a_message_too_long_gives_its_whole_length_and_leaves_nothing_behind);
    tcase_add_test(cases, a_refusal_is_read_even_where_the_hello_never_was);
    tcase_add_test(cases, sending_to_a_peer_that_has_gone_is_an_error_and_no_signal);
    suite_add_tcase(suite, cases);
    return suite;
}
