#include <math.h>
#include <string.h>

#include "check.h"

/* Exactly `count` values, so that the sanitizers and the guards see any overreach. */
static float *random_values(size_t count) {
    float *values = guarded(count * sizeof *values);
    for (size_t i = 0; i < count; i++) values[i] = random_normal();
    return values;
}

static float *copy_of(const float *values, size_t count) {
    return memcpy(guarded(count * sizeof *values), values, count * sizeof *values);
}

static void check_convolve(const kernel_table *kernels, int channels, int taps, bool biased) {
    const float *rows[8];
    for (int tap = 0; tap < taps; tap++) rows[tap] = random_values(channels);
    causal_filter filter = {random_rows(taps, channels, 1),
                            biased ? random_rows(1, channels, 1) : NULL, taps, channels};
    float *output = random_rows(1, channels, 1);
    kernels->mamba.convolve(&filter, rows, output);
    bool close = true;
    for (int i = 0; i < padded_width(channels); i++) {
        double expected = biased ? filter.bias[i] : 0;
        for (int tap = 0; i < channels && tap < taps; tap++)
            expected += (double)rows[tap][i] * filter.weights[tap * padded_width(channels) + i];
        close &= fabs(output[i] - expected) <= 2e-6;
    }
    expect(close, "convolve: %d channels, %d taps", channels, taps);
    release_all();
}

static void check_time_steps(const kernel_table *kernels, float least, float most) {
    enum { HEADS = 807 };
    float *row = guarded(sizeof(float[HEADS])), *rates = random_rows(1, HEADS, 3);
    float *bias = random_rows(1, HEADS, 1), *steps = random_rows(2, HEADS, 1);
    for (int i = 0; i < HEADS; i++) {
        row[i] = (float)(i - 400) / 4; /* from -100, through 20, to beyond 100 */
        rates[i] = -fabsf(rates[i]);
        if (i % 4 == 0) bias[i] = 0;
    }
    row[HEADS - 1] = NAN;
    const float *decays = steps + padded_width(HEADS);
    kernels->mamba.time_steps(&(step_weights){bias, rates, least, most, HEADS}, row, steps,
                              steps + padded_width(HEADS));
    for (int i = 0; i < HEADS - 1; i++) {
        double x = row[i] + bias[i], step = fmin(fmax(log1p(exp(x)), least), most);
        double exponent = (double)steps[i] * rates[i];
        /* An exponential's relative error is its argument's absolute one. */
        expect(fabs(steps[i] - step) <= 4e-7 * (1 + fmax(0, -x)) * step + 2e-38 &&
                   fabs(decays[i] - exp(exponent)) <= 4e-7 * (1 - exponent) * exp(exponent) + 2e-38,
               "time_steps: %g gives %g and %g", x, steps[i], decays[i]);
    }
    expect(isnan(steps[HEADS - 1]), "time_steps: a NaN is lost");
    release_all();
}

enum { B_AT = 70, C_AT = 200, STEPS_AT = 330, DECAYS_AT = 400, STRIDE = 471, ROWS = 75 };

static void run_rows(const kernel_table *kernels, scan_run run, float *rows, int first, int count) {
    run.values = rows + (size_t)first * STRIDE;
    run.b = run.values + B_AT, run.c = run.values + C_AT;
    run.steps = run.values + STEPS_AT, run.decays = run.values + DECAYS_AT;
    run.stride = STRIDE, run.rows = count;
    kernels->mamba.scan(&run);
}

static bool channel_is_close(const scan_run *run, int channel, const float *first_state,
                             const float *inputs, const float *results) {
    int head = (run->head_offset + channel) / run->head_size;
    double state[C_AT - B_AT];
    bool close = true;
    for (int n = 0; n < run->state_size; n++) state[n] = first_state[n * SCAN_CHANNELS + channel];
    for (int row = 0; row < ROWS; row++, inputs += STRIDE, results += STRIDE) {
        double x = inputs[channel], y = run->skips[head] * x, size = 1 + fabs(y);
        for (int n = 0; n < run->state_size; n++) {
            state[n] = inputs[DECAYS_AT + head] * state[n] +
                       inputs[STEPS_AT + head] * x * inputs[B_AT + n];
            y += state[n] * inputs[C_AT + n];
            size += fabs(state[n] * inputs[C_AT + n]);
        }
        close &= fabs(results[channel] - y) <= 2e-6 * size;
    }
    for (int n = 0; n < run->state_size; n++)
        close &= fabs(run->state[n * SCAN_CHANNELS + channel] - state[n]) <= 1e-5;
    return close;
}

static void check_recurrence(const kernel_table *kernels, scan_run run) {
    size_t floats = (size_t)run.state_size * SCAN_CHANNELS, all = (size_t)ROWS * STRIDE;
    const float *first_state = random_values(floats);
    float *inputs = random_values(all);
    for (size_t i = 0; i < all; i++)
        if (i % STRIDE >= DECAYS_AT) inputs[i] = expf(-inputs[i] * inputs[i] / 4);
    run.skips = random_values(divide_up(run.head_offset + run.channels, run.head_size));
    scan_run pieces = run;
    run.state = copy_of(first_state, floats), pieces.state = copy_of(first_state, floats);
    float *whole = copy_of(inputs, all), *cut = copy_of(inputs, all), *tried = copy_of(inputs, all);

    run_rows(kernels, run, whole, 0, ROWS);
    bool close = true;
    for (int channel = 0; channel < run.channels; channel++)
        close &= channel_is_close(&run, channel, first_state, inputs, whole);
    for (size_t i = 0; i < all; i++)
        close &= (int)(i % STRIDE) < run.channels || whole[i] == inputs[i];
    expect(close, "scan: %d channels, heads of %d, state %d", run.channels, run.head_size,
           run.state_size);

    for (int first = 0, count = 1; first < ROWS; first += count, count = count * 4 % 17 % 16) {
        count = min_int(max_int(count, 1), ROWS - first);
        pieces.trial = true;
        run_rows(kernels, pieces, tried, first, count);
        pieces.trial = false;
        run_rows(kernels, pieces, cut, first, count);
    }
    expect(same_bits(cut, whole, all * sizeof *cut) && same_bits(tried, whole, all * sizeof *cut) &&
               same_bits(pieces.state, run.state, floats * sizeof *cut),
           "scan: other bits in pieces, with %d channels", run.channels);
    release_all();
}

static void check_gated_norm(const kernel_table *kernels, int width) {
    const float *values = random_values(width), *gates = random_values(width);
    norm_weights norm = {.weight = random_values(width), .epsilon = 0.1F};
    float *output = random_values(width);
    kernels->mamba.gated_norm(&norm, values, gates, width, output);
    double variance = norm.epsilon;
    for (int i = 0; i < width; i++) variance += pow((double)values[i] * gates[i], 2) / width;
    bool close = true;
    for (int i = 0; i < width; i++) {
        double expected = (double)values[i] * gates[i] / sqrt(variance) * norm.weight[i];
        close &= fabs(output[i] - expected) <= 1e-6 * fabs(expected);
    }
    expect(close, "gated_norm: width %d", width);
    release_all();
}

void check_scan(const kernel_table *kernels) {
    static const int widths[] = {1, 15, 64, 100, 1152};
    for (int i = 0; i < (int)COUNT_OF(widths); i++) {
        check_convolve(kernels, widths[i], 1 + i, i % 2);
        check_gated_norm(kernels, widths[i]);
    }
    check_time_steps(kernels, 0, INFINITY);
    check_time_steps(kernels, 0.01F, 5);
    static const scan_run shapes[] = {
        {.channels = 64, .state_size = 128, .head_size = 64},
        {.channels = 64, .state_size = 16, .head_size = 32},
        {.channels = 64, .state_size = 7, .head_size = 100, .head_offset = 64},
        {.channels = 37, .state_size = 19, .head_size = 13, .head_offset = 12},
        {.channels = 3, .state_size = 1, .head_size = 1},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) check_recurrence(kernels, shapes[i]);
}
