#include <math.h>

#include "base/numbers.h"
#include "engine/sampler.h"
#include "unit.h"

enum { VOCAB = 6, DRAWS = 20000 };

static const double ODDS[VOCAB] = {0.1, 0.4, 0.05, 0.2, 0.2, 0.05};

typedef struct {
    felsic_sampling sampling;
    double shares[VOCAB]; /* not normalised */
} draw_case;

static const draw_case DRAW_CASES[] = {
    {{.temperature = 1, .top_p = 1}, {2, 8, 1, 4, 4, 1}},
    {{.temperature = 0.5F, .top_p = 1}, {4, 64, 1, 16, 16, 1}},
    {{.temperature = 1, .top_p = 1, .top_k = 2}, {0, 2, 0, 1, 1, 0}}, /* a tie is kept */
    {{.temperature = 1, .top_p = 1, .top_k = 99}, {2, 8, 1, 4, 4, 1}},
    {{.temperature = 1, .top_p = 0.85F}, {1, 4, 0, 2, 2, 0}},
    {{.temperature = 1, .top_p = 0.85F, .top_k = 4}, {0, 2, 0, 1, 1, 0}}, /* of what top-k left */
    {{.temperature = 1, .top_p = 0}, {0, 1, 0, 0, 0, 0}},
    {{.temperature = 1, .top_p = 1, .min_p = 0.2F}, {1, 4, 0, 2, 2, 0}},
    {{.temperature = 0.5F, .top_p = 1, .min_p = 0.2F}, {0, 4, 0, 1, 1, 0}}, /* after temperature */
};

static int allocate_sampler(void **state) {
    static sampler shared;
    *state = &shared;
    return !sampler_allocate(&shared, VOCAB, &(felsic_error){0});
}

static int free_sampler(void **state) {
    sampler_free(*state);
    return 0;
}

/* Half of the draws vary the seed, and half the position. */
static void draws_follow_the_filtered_distribution(void **state) {
    float logits[VOCAB];
    for (int id = 0; id < VOCAB; id++) logits[id] = (float)log(ODDS[id]) + 7;
    for (const draw_case *c = DRAW_CASES; c < DRAW_CASES + COUNT_OF(DRAW_CASES); c++) {
        felsic_sampling sampling = c->sampling;
        sampling.repetition_penalty = 1;
        int counts[VOCAB] = {0};
        for (int draw = 0; draw < DRAWS; draw++) {
            sampling.seed = draw % 2 ? draw : 0;
            token_history history = {.length = draw % 2 ? 1 : draw};
            counts[sampler_choose(*state, &sampling, logits, history)]++;
        }
        double total = 0;
        for (int id = 0; id < VOCAB; id++) total += c->shares[id];
        for (int id = 0; id < VOCAB; id++) {
            double p = c->shares[id] / total;
            assert_true(fabs(counts[id] - DRAWS * p) <= 4 * sqrt(DRAWS * p * (1 - p)));
        }
    }
}

/* The prompt is token 0; the answer so far is token 1 twice and token 2 once. */
static void penalties_shift_scores_by_their_definitions(void **state) {
    static const int32_t tokens[] = {0, 1, 1, 2};
    static const struct {
        float repetition, presence, frequency, logit, penalized;
        int id;
    } cases[] = {
        {2, 0, 0, 6, 3, 0}, {2, 0, 0, 6, 3, 1}, {2, 0, 0, -1, -2, 1}, {1, 1, 1, 6, 6, 0},
        {1, 1, 0, 6, 5, 1}, {1, 0, 1, 6, 4, 1}, {1, 0, 1, 6, 5, 2},   {2, 1, 0.5F, 6, 1, 1},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        const bool rival_wins = i % 2;
        float logits[VOCAB] = {-50, -50, -50, -50, -50};
        logits[cases[i / 2].id] = cases[i / 2].logit;
        logits[5] = cases[i / 2].penalized + (rival_wins ? 0.01F : -0.01F);
        felsic_sampling sampling = {.repetition_penalty = cases[i / 2].repetition,
                                    .presence_penalty = cases[i / 2].presence,
                                    .frequency_penalty = cases[i / 2].frequency};
        assert_int_equal(sampler_choose(*state, &sampling, logits, (token_history){tokens, 1, 4}),
                         rival_wins ? 5 : cases[i / 2].id);
    }
}

enum { WIDE = 333 };

/* No two are equal, and the likeliest lie all over the vocabulary. */
static int rank_of(int id) {
    return (id * 101 + 57) % WIDE;
}

static double spread_logits(float logits[WIDE], float gap) {
    double mass = 0;
    for (int id = 0; id < WIDE; id++) {
        logits[id] = -gap * (float)rank_of(id);
        mass += exp((double)logits[id]);
    }
    return mass;
}

/* From many tokens in one band of weights to many bands between two tokens. */
static void a_wide_vocabulary_is_cut_at_the_right_token(void **state) {
    static const struct {
        float gap, top_p;
        int top_k;
    } cases[] = {
        {1e-4F, 1, 7}, {1e-4F, 0.1F, 0}, {0.01F, 1, 40}, {0.01F, 0.3F, 0}, {0.5F, 0.9F, 0}};
    sampler wide;
    assert_true(sampler_allocate(&wide, WIDE, &(felsic_error){0}));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        float logits[WIDE];
        double enough = cases[i].top_p * spread_logits(logits, cases[i].gap);
        int kept = cases[i].top_k;
        for (; !cases[i].top_k && enough > 0; kept++) enough -= exp(-cases[i].gap * (double)kept);
        felsic_sampling sampling = {1, cases[i].top_k, cases[i].top_p, .repetition_penalty = 1};
        bool drawn[WIDE] = {0};
        for (; sampling.seed < 2000; sampling.seed++)
            drawn[rank_of(sampler_choose(&wide, &sampling, logits, (token_history){0}))] = true;
        for (int rank = 0; rank < WIDE; rank++) assert_int_equal(drawn[rank], rank < kept);
    }
    sampler_free(&wide);
    (void)state;
}

static void logprobs_are_those_of_double_precision(void **state) {
    sampler wide;
    assert_true(sampler_allocate(&wide, WIDE, &(felsic_error){0}));
    for (int power = -12; power < 12; power++) {
        float logits[WIDE];
        double total = log(spread_logits(logits, ldexpf(1.3F, power)));
        felsic_token_value top[FELSIC_MAX_TOP_LOGPROBS];
        sampler_logprobs(&wide, logits, 0, top, FELSIC_MAX_TOP_LOGPROBS);
        for (int rank = 0; rank < FELSIC_MAX_TOP_LOGPROBS; rank++) {
            double expected = logits[top[rank].token] - total;
            assert_int_equal(rank_of(top[rank].token), rank);
            assert_true(fabs(top[rank].value - expected) <= 1e-7 * (1 + fabs(expected)));
        }
    }
    sampler_free(&wide);
    (void)state;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_the_filtered_distribution),
        cmocka_unit_test(penalties_shift_scores_by_their_definitions),
        cmocka_unit_test(a_wide_vocabulary_is_cut_at_the_right_token),
        cmocka_unit_test(logprobs_are_those_of_double_precision),
    };
    return cmocka_run_group_tests(tests, allocate_sampler, free_sampler);
}
