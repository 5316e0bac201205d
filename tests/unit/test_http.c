/* Cancellation and fork in the HTTP client, against a server on the loopback interface. The timeout
 * is an hour, so a wait that nothing wakes hangs the test. */
#include "core/base/text.h"
#include "core/net/aws/credential_cache.h"
#include "core/net/http_channel.h"
#include "core/net/remote.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define FIRST_BYTE "HTTP/1.1 206 OK\r\nContent-Range: bytes 0-0/9\r\nContent-Length: 1\r\n\r\nx"
#define REDIRECT "HTTP/1.1 302 Found\r\nLocation: /target\r\nContent-Length: 0\r\n\r\n"
#define KEYS "\"AccessKeyId\": \"made-up\", \"SecretAccessKey\": \"made-up\""

/* The test's own thread plays the server, and calls run beside it. */
static struct io io;
static int listener;
static char address[64], directory[64];
static struct remote *remote;
static struct credential_cache *credentials;

static int set_up(void **state)
{
    (void)state;
    struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof local;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&local, size), 0);
    assert_int_equal(listen(listener, 8), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&local, &size), 0);
    snprintf(address, sizeof address, "http://127.0.0.1:%d/start", ntohs(local.sin_port));

    struct request req = request_root();
    io = (struct io){.options.timeout = SECONDS(3600)};
    io.cache = cache_new(MIB(1), &req.error);
    io.http = http_new(&req, &io);
    assert_non_null(io.http);
    remote = remote_new(&io, address, &req.error);
    credentials = credential_cache_new(&io, &req.error);
    assert_true(remote && credentials);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    credential_cache_free(credentials);
    remote_free(remote);
    http_free(io.http);
    cache_free(io.cache);
    close(listener);
    return 0;
}

struct task {
    bool (*work)(struct request *req);
    pthread_t thread;
    struct request request;
    bool ok;
};

static void *run_task(void *argument)
{
    struct task *task = argument;
    task->ok = task->work(&task->request);
    return NULL;
}

static void start(struct task *task, bool (*work)(struct request *req))
{
    *task = (struct task){.work = work, .request = request_root()};
    request_renew(&task->request, io.options.timeout);
    assert_true(thread_start(&task->thread, run_task, task));
}

static void expect_success(struct task *task)
{
    pthread_join(task->thread, NULL);
    assert_true(task->ok);
}

static void cancel(struct task *task)
{
    request_cancel(&task->request);
    pthread_join(task->thread, NULL);
    assert_false(task->ok);
    assert_int_equal(task->request.error.code, ECANCELED);
}

static void put(int file, const char *text)
{
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
}

static void expect_request(int connection, const char *start)
{
    char head[4096] = "";
    for (size_t size = 0; !strstr(head, "\r\n\r\n"); size++)
        assert_int_equal(read(connection, head + size, 1), 1);
    assert_memory_equal(head, start, strlen(start));
}

static bool read_first_byte(struct request *req)
{
    char byte = 0;
    int64_t arrived;
    if (!remote_read(req, remote, &(struct source_version){.size = 9}, (struct range){0, 1}, &byte,
                     &arrived))
        return false;
    return byte == 'x';
}

/* A HEAD is never hedged, so no timer ends its wait. */
static bool send_head(struct request *req)
{
    struct url url;
    if (!url_parse(address, &url, &req->error))
        return false;
    struct http_reply reply;
    bool ok =
        http_call(req, io.http, &(struct http_request){.method = "HEAD", .url = &url}, &reply);
    http_reply_free(&reply);
    url_free(&url);
    return ok;
}

/* Long enough for a thread to fall asleep, and for libcurl's timers of a new connection. */
static void let_it_settle(void)
{
    usleep(400 * 1000);
}

static void cancelling_ends_the_wait_for_a_silent_server(void **state)
{
    (void)state;
    struct task task;
    start(&task, send_head);
    int connection = accept(listener, NULL, NULL);
    expect_request(connection, "HEAD /start ");
    let_it_settle();
    cancel(&task);
    assert_int_equal(io.requests, 1);
    close(connection);
}

static void a_cancelled_read_keeps_the_target_of_a_redirect(void **state)
{
    (void)state;
    struct task task;
    start(&task, read_first_byte);
    int connection = accept(listener, NULL, NULL);
    expect_request(connection, "GET /start ");
    put(connection, REDIRECT);
    expect_request(connection, "GET /target ");
    put(connection, FIRST_BYTE);
    expect_success(&task);

    start(&task, read_first_byte);
    expect_request(connection, "GET /target ");
    cancel(&task);
    close(connection);

    start(&task, read_first_byte);
    connection = accept(listener, NULL, NULL);
    expect_request(connection, "GET /target ");
    put(connection, FIRST_BYTE);
    expect_success(&task);
    close(connection);
}

static pid_t start_child(bool (*work)(struct request *req))
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    struct request req = request_root();
    request_renew(&req, io.options.timeout);
    _exit(work(&req) ? 0 : 1);
}

static void expect_child_success(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void answer(int connection)
{
    expect_request(connection, "GET /start ");
    put(connection, FIRST_BYTE);
}

static void a_child_leaves_its_parents_connection_alone(void **state)
{
    (void)state;
    struct task task;
    start(&task, read_first_byte);
    int parents = accept(listener, NULL, NULL);
    answer(parents);
    expect_success(&task);

    pid_t child = start_child(read_first_byte);
    struct pollfd sockets[] = {{parents, POLLIN}, {listener, POLLIN}};
    assert_int_equal(poll(sockets, 2, -1), 1);
    assert_int_equal(sockets[0].revents, 0);
    int childs = accept(listener, NULL, NULL);
    answer(childs);
    expect_child_success(child);

    start(&task, read_first_byte);
    answer(parents);
    expect_success(&task);
    close(parents);
    close(childs);
}

static void a_channel_that_may_not_hedge_is_woken_when_it_may(void **state)
{
    (void)state;
    struct error err;
    struct http_channel_pool *pool = http_channel_pool_new(&err);
    struct http_channel *busy = http_channel_take(pool, &err);
    struct http_channel *waiter = http_channel_take(pool, &err);
    assert_true(http_channel_wait(waiter, clock_now(), &err));
    int hedges = 0;
    while (http_channel_begin_hedge(busy))
        hedges++;
    assert_int_equal(hedges, 32);
    assert_false(http_channel_begin_hedge(waiter));
    for (; hedges > 0; hedges--)
        http_channel_end_hedge(busy);
    assert_true(http_channel_wait(waiter, NO_DEADLINE, &err));
    assert_true(http_channel_begin_hedge(waiter));
    http_channel_end_hedge(waiter);
    http_channel_return(busy);
    http_channel_return(waiter);
    http_channel_pool_free(pool);
}

static bool get_credentials(struct request *req)
{
    struct aws_credentials found;
    if (!credential_cache_get(req, credentials, &found))
        return false;
    return text_is(found.key, "made-up");
}

static void write_file(const char *name, const char *text)
{
    int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    put(file, text);
    close(file);
}

/* Starts a renewal whose credential_process closes its output and hangs. Later ones succeed.
 * Returns the process that hangs. */
static pid_t start_hanging_renewal(struct task *task)
{
    write_file("config", "[default]\ncredential_process = exec sh script\n");
    write_file("script", "exec >&-; echo $$ >fifo; exec sleep 600\n");
    assert_int_equal(mkfifo("fifo", 0600), 0);
    start(task, get_credentials);
    char number[16] = "";
    int fifo = open("fifo", O_RDONLY);
    assert_true(read(fifo, number, sizeof number - 1) > 0);
    close(fifo);
    unlink("fifo");
    write_file("script", "echo '{" KEYS "}'\n");
    return (pid_t)strtol(number, NULL, 10);
}

static void a_waiter_takes_over_a_cancelled_renewal(void **state)
{
    (void)state;
    struct task renewer, waiter;
    pid_t hanging = start_hanging_renewal(&renewer);
    start(&waiter, get_credentials);
    let_it_settle();
    cancel(&renewer);
    expect_success(&waiter);
    assert_int_equal(kill(hanging, 0), -1);
}

static void a_child_does_not_wait_for_its_parents_renewal(void **state)
{
    (void)state;
    struct task renewer;
    start_hanging_renewal(&renewer);
    let_it_settle();
    expect_child_success(start_child(get_credentials));
    cancel(&renewer);
}

/* No proxy, and no credentials but those of the tests. */
static int enter_directory(void **state)
{
    (void)state;
    clearenv();
    setenv("PATH", "/usr/bin:/bin", 1);
    setenv("AWS_CONFIG_FILE", "config", 1);
    setenv("AWS_SHARED_CREDENTIALS_FILE", "none", 1);
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    snprintf(directory, sizeof directory, "/tmp/gopfs-http-XXXXXX");
    assert_non_null(mkdtemp(directory));
    return chdir(directory);
}

static int remove_directory(void **state)
{
    (void)state;
    unlink("config");
    unlink("script");
    return rmdir(directory);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(cancelling_ends_the_wait_for_a_silent_server),
        TEST(a_cancelled_read_keeps_the_target_of_a_redirect),
        TEST(a_child_leaves_its_parents_connection_alone),
        TEST(a_channel_that_may_not_hedge_is_woken_when_it_may),
        TEST(a_waiter_takes_over_a_cancelled_renewal),
        TEST(a_child_does_not_wait_for_its_parents_renewal),
    };
    return cmocka_run_group_tests(tests, enter_directory, remove_directory);
}
