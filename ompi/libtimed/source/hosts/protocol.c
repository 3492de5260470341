#include "source/hosts/protocol.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

char *timed_base64_write(char *text, const uint8_t *bytes, size_t count)
{
    unsigned held = 0;
    int bits = 0;

    for (size_t i = 0; i < count; i++) {
        held = held << 8 | bytes[i];
        for (bits += 8; bits >= 6; bits -= 6) {
            *text++ = digits[held >> (bits - 6) & 63];
        }
    }
    if (bits > 0) {
        *text++ = digits[held << (6 - bits) & 63];
    }
    return text;
}

ssize_t timed_base64_read(uint8_t *bytes, const char *text, size_t length)
{
    uint8_t values[256] = {0}; /* One more than each digit's. */
    unsigned held = 0;
    int bits = 0;
    ssize_t count = 0;

    for (uint8_t i = 0; i < 64; i++) {
        values[(uint8_t) digits[i]] = i + 1;
    }
    for (size_t i = 0; i < length; i++) {
        const unsigned value = values[(uint8_t) text[i]];
        if (0 == value) {
            return -1;
        }
        held = held << 6 | (value - 1);
        if ((bits += 6) >= 8) {
            bits -= 8;
            bytes[count++] = (uint8_t) (held >> bits);
        }
    }
    return count;
}
