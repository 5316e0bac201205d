/* The addresses of stores that the end-to-end tests cannot reach. Nothing here opens a socket. */
#include "core/base/numbers.h"
#include "core/net/s3.h"
#include "core/net/s3_address.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void buckets_go_in_the_host_or_the_path_as_each_store_needs(void **state)
{
    (void)state;
    static const struct {
        const char *endpoint, *bucket, *region, *expected;
    } cases[] = {
        {NULL, "lake", "eu-west-1", "https://lake.s3.eu-west-1.amazonaws.com/a%3D1/../b%2B"},
        {NULL, "a.b", "us-east-1", "https://s3.us-east-1.amazonaws.com/a.b/a%3D1/../b%2B"},
        {NULL, "Old_1", "us-east-1", "https://s3.us-east-1.amazonaws.com/Old_1/a%3D1/../b%2B"},
        {NULL, "lake", "cn-north-1", "https://lake.s3.cn-north-1.amazonaws.com.cn/a%3D1/../b%2B"},
        {"https://oss-x.aliyuncs.com", "lake", "x",
         "https://lake.oss-x.aliyuncs.com/a%3D1/../b%2B"},
        {"https://lake.oss-x.aliyuncs.com", "lake", "x",
         "https://lake.oss-x.aliyuncs.com/a%3D1/../b%2B"},
        {"https://storage.googleapis.com", "lake", "auto",
         "https://storage.googleapis.com/lake/a%3D1/../b%2B"},
        {"http://[::1]:9000/s3", "lake", "x", "http://[::1]:9000/s3/lake/a%3D1/../b%2B"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct url url;
        struct s3_address address = {0};
        if (cases[i].endpoint)
            assert_true(url_parse(cases[i].endpoint, &address.endpoint, &err));
        struct s3_resource resource = {cases[i].region, cases[i].bucket, "a=1/../b+"};
        assert_true(s3_address_url(&address, &resource, &url, &err));
        assert_string_equal(url.text, cases[i].expected);
        url_free(&url);
        url_free(&address.endpoint);
    }
}

static void a_host_matches_whole_labels_only(void **state)
{
    (void)state;
    static const struct {
        const char *url, *name;
        bool matches;
    } cases[] = {
        {"https://A.example/x", "a.example", true},
        {"https://a.example/x", "a.example:443", true},
        {"http://a.example/x", "a.example:443", false},
        {"https://b.a.example", ".a.example", true},
        {"https://b.a.example", "a.example", false},
        {"https://ba.example", ".a.example", false},
        {"https://a.example.test", "a.example", false},
        {"https://a.example@b.test/", "a.example", false},
        {"https://b.test?@a.example", "a.example", false},
        {"https://a.example", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct url url;
        assert_true(url_parse(cases[i].url, &url, &err));
        assert_int_equal(url_has_host(&url, cases[i].name, strlen(cases[i].name)),
                         cases[i].matches);
        url_free(&url);
    }
}

static void assert_span(struct url_span span, const char *expected)
{
    assert_int_equal(span.size, strlen(expected));
    assert_memory_equal(span.text, expected, span.size);
}

static void parts_come_back_as_typed(void **state)
{
    (void)state;
    static const struct {
        const char *uri, *scheme, *login, *host, *path, *query;
    } cases[] = {
        {"HTTP://u:p@ss@127.1:080/a b/\u00e9%2f?x=a b#c?d", "HTTP://", "u:p@ss@", "127.1:080",
         "/a b/\u00e9%2f", "?x=a b"},
        {"https://h?a@b/c", "https://", "", "h", "", "?a@b/c"},
        {"https://h/a#b?c", "https://", "", "h", "/a", ""},
        {"s3://lake/a@b?c#d%20.mp4", "s3://", "", "lake", "/a@b?c#d%20.mp4", ""},
        {"/tmp/http://a?b#c", "", "", "", "/tmp/http://a?b#c", ""},
        {"", "", "", "", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct url_parts parts = url_split(cases[i].uri);
        assert_span(parts.scheme, cases[i].scheme);
        assert_span(parts.login, cases[i].login);
        assert_span(parts.host, cases[i].host);
        assert_span(parts.path, cases[i].path);
        assert_span(parts.query, cases[i].query);
    }
}

static void a_url_is_sent_with_its_own_escapes_and_without_its_login(void **state)
{
    (void)state;
    struct error err;
    struct url url;
    assert_true(url_parse("https://u:p%40ss@H/a b/\u00e9%2f/5%?x=a b%2b+#c", &url, &err));
    assert_string_equal(url.text, "https://H/a%20b/%C3%A9%2f/5%25?x=a%20b%2b+");
    assert_string_equal(url.origin, "https://h:443");
    assert_string_equal(url.login, "u:p@ss");
    url_free(&url);
}

static void times_in_every_form_that_providers_write(void **state)
{
    (void)state;
    static const char *const forms[] = {"2001-09-09T01:46:40Z", "2001-09-09T01:46:40.999Z",
                                        "2001-09-09T07:16:40+05:30", "2001-09-08 18:46:40-0700",
                                        "2001-09-09T01:46:40UTC"};
    int64_t seconds = 0;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        assert_true(aws_parse_time(forms[i], &seconds));
        assert_int_equal(seconds, 1000000000);
    }
    assert_false(aws_parse_time("2001-09-09", &seconds));
    assert_false(aws_parse_time("2001-09-09T01:46:40 or so", &seconds));
}

static void a_scheme_names_its_store_unless_an_endpoint_is_set(void **state)
{
    (void)state;
    static const struct {
        const char *endpoint, *uri, *expected;
    } cases[] = {
        {NULL, "S3A://lake/k", "https://lake.s3.r.amazonaws.com/k"},
        {NULL, "s3n://lake/k", "https://lake.s3.r.amazonaws.com/k"},
        {NULL, "gs://a.b/k", "https://storage.googleapis.com/a.b/k"},
        {NULL, "oss://lake.oss-cn-x.aliyuncs.com/k", "https://lake.oss-cn-x.aliyuncs.com/k"},
        {NULL, "oss://lake/k", NULL},
        {NULL, "oss://lake.elsewhere.invalid/k", NULL},
        {"http://127.0.0.1:9", "gs://lake/k", "http://127.0.0.1:9/lake/k"},
        {"http://127.0.0.1:9", "oss://lake.oss-cn-x.aliyuncs.com/k", "http://127.0.0.1:9/lake/k"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        struct s3_address address = {0};
        if (cases[i].endpoint)
            assert_true(url_parse_endpoint(cases[i].endpoint, &address.endpoint, &err));
        struct s3_uri uri;
        assert_true(s3_split(cases[i].uri, &uri, &err));
        assert_int_equal(s3_address_reaches(&address, &uri.store, &err), cases[i].expected != NULL);
        if (!cases[i].expected)
            continue;
        struct s3_resource resource = {"r", uri.bucket, uri.key, .store = &uri.store};
        struct url url;
        assert_true(s3_address_url(&address, &resource, &url, &err));
        assert_string_equal(url.text, cases[i].expected);
        url_free(&url);
        url_free(&address.endpoint);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_scheme_names_its_store_unless_an_endpoint_is_set),
        cmocka_unit_test(buckets_go_in_the_host_or_the_path_as_each_store_needs),
        cmocka_unit_test(a_host_matches_whole_labels_only),
        cmocka_unit_test(parts_come_back_as_typed),
        cmocka_unit_test(a_url_is_sent_with_its_own_escapes_and_without_its_login),
        cmocka_unit_test(times_in_every_form_that_providers_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
