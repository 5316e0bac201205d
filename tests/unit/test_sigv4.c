/* The examples that AWS publishes: in S3's manual, and in the test suite of the algorithm. */
#include "core/net/sigv4.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define BUCKET "https://examplebucket.s3.amazonaws.com"

static void check(struct sigv4_request request, const char *address, const char *header,
                  const char *signature)
{
    struct error err;
    struct url url;
    assert_true(url_parse(address, &url, &err));
    request.url = &url;
    struct buffer headers = {0};
    if (header)
        buffer_put(&headers, header, strlen(header) + 1);
    assert_true(sigv4_sign(&request, &headers));
    assert_string_equal(buffer_text(&headers) + headers.size - 65, signature);
    buffer_free(&headers);
    url_free(&url);
}

static void s3s_examples_get_their_signatures(void **state)
{
    (void)state;
    struct http_signer signer = {"s3", "us-east-1", "AKIAIOSFODNN7EXAMPLE",
                                 "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", ""};
    struct sigv4_request request = {.signer = &signer, .method = "GET", .time = 1369353600};
    check(request, BUCKET "/test.txt", "Range: bytes=0-9",
          "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    check(request, BUCKET ":443?lifecycle", NULL,
          "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
    check(request, BUCKET "/?prefix=J&max-keys=2", NULL,
          "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static void the_suites_examples_get_their_signatures(void **state)
{
    (void)state;
    struct http_signer signer = {"service", "us-east-1", "AKIDEXAMPLE",
                                 "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", ""};
    struct sigv4_request request = {.signer = &signer, .method = "GET", .time = 1440938160};
    check(request, "https://example.amazonaws.com/", NULL,
          "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31");
    request.method = "POST";
    request.body = cursor_of("Param1=value1", 13);
    check(request, "https://example.amazonaws.com/",
          "Content-Type: application/x-www-form-urlencoded",
          "ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(s3s_examples_get_their_signatures),
        cmocka_unit_test(the_suites_examples_get_their_signatures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
