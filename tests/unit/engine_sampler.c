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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_the_filtered_distribution),
        cmocka_unit_test(penalties_shift_scores_by_their_definitions),
    };
    return cmocka_run_group_tests(tests, allocate_sampler, free_sampler);
}
