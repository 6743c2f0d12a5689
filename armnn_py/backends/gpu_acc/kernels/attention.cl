// softmax(scale * q @ k.T + mask) @ v without storing the scores. q, k, v and y are [batch, heads, length, depth],
// the first three in aligned quads, and mask and visible are [batch, heads, queries, keys].
//
// A work-group takes QUERIES queries of one head through the keys, KEYS at a time, and rescales its sums whenever
// it meets a larger score. LANES work-items share a query: first its scores, then its output's depth.

typedef struct {
    int queries, keys, value_depth;
    float scale;
    Divisor query_blocks, heads, heads_per_key;
} Sizes;

#define LANES 8
#define QUERIES (GROUP / LANES)
#define SCORES (KEYS / LANES)
#define OUTPUTS ((VALUE_QUADS + LANES - 1) / LANES)
#define PITCH (DEPTH_QUADS | 1)  // Odd, so that the lanes' rows lie in different banks.
#define WEIGHT(x) (GUARDED ? fmax(x, 0.0f) : (x))  // fmax drops a NaN, which only the total then keeps.
#define AT(x, head, line) (batch * x.strides[0] + (head) * x.strides[1] + (line) * x.strides[2])

// Rows of a tensor into local memory. Those beyond `count` become zeros.
#define SHARE(x, head, first, count, rows, quads, pitch)                                     \
    UNROLLED for (int n = 0; n < ((rows) * (quads) + GROUP - 1) / GROUP; n++) {              \
        const int line = (item + n * GROUP) / (quads), quad = (item + n * GROUP) % (quads);  \
        const float4 met = x##_load4(AT(x, head, min(first + line, count - 1)) + quad * 4);  \
        if (line < (rows)) x##_shared[line * (pitch) + quad] = first + line < count ? met : 0.0f; \
    }

KERNEL(compute, GROUP) {
    __local float4 q_shared[QUERIES * PITCH], k_shared[KEYS * PITCH], v_shared[KEYS * VALUE_QUADS];
    __local float powers[QUERIES][KEYS + LANES], lanes[QUERIES][LANES];
    const uint item = get_local_id(0);
    const int own = item / LANES, lane = item % LANES;
    int batch = get_group_id(0);
    const int first_query = peel(&batch, s.query_blocks) * QUERIES, head = peel(&batch, s.heads);
    const int key_head = quotient(head, s.heads_per_key), query = first_query + own;
    SHARE(q, head, first_query, s.queries, QUERIES, DEPTH_QUADS, PITCH)

    float4 sums[OUTPUTS];
    UNROLLED for (int n = 0; n < OUTPUTS; n++) sums[n] = 0;
    float largest = -MAXFLOAT, total = 0;
    for (int first_key = 0; first_key < s.keys; first_key += KEYS) {
        float scores[SCORES], masks[SCORES], own_largest = largest;
        UNROLLED for (int n = 0; n < SCORES; n++) {
            scores[n] = masks[n] = 0;
#if MASKED
            const int key = min(first_key + lane + n * LANES, s.keys - 1);
            masks[n] = mask_load(AT(mask, head, min(query, s.queries - 1)) + key * mask.step);
#endif
        }
        SHARE(k, key_head, first_key, s.keys, KEYS, DEPTH_QUADS, PITCH)
        SHARE(v, key_head, first_key, s.keys, KEYS, VALUE_QUADS, VALUE_QUADS)
        barrier(CLK_LOCAL_MEM_FENCE);
        _Pragma("unroll 4") for (int d = 0; d < DEPTH_QUADS; d++) {
            const float4 a = q_shared[own * PITCH + d];
            UNROLLED for (int n = 0; n < SCORES; n++) {
                const float4 b = k_shared[(lane + n * LANES) * PITCH + d];
                scores[n] = a.s3 * b.s3 + (a.s2 * b.s2 + (a.s1 * b.s1 + (a.s0 * b.s0 + scores[n])));
            }
        }
        UNROLLED for (int n = 0; n < SCORES; n++) {
#if HIDING
            const int key = min(first_key + lane + n * LANES, s.keys - 1);
            if (!(visible_load(AT(visible, head, min(query, s.queries - 1)) + key * visible.step) > 0)) scores[n] = 0;
#endif
            scores[n] = first_key + lane + n * LANES < s.keys ? scores[n] * s.scale + masks[n] : -INFINITY;
            own_largest = fmax(own_largest, scores[n]);
        }
        lanes[own][lane] = own_largest;
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED for (int n = 0; n < LANES; n++) own_largest = fmax(own_largest, lanes[own][n]);
        const float shrink = WEIGHT(exp(largest - own_largest));
        largest = own_largest, total *= shrink;
        UNROLLED for (int n = 0; n < SCORES; n++) {
            const float power = exp(scores[n] - largest);
            total += power, powers[own][lane + n * LANES] = WEIGHT(power);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLLED for (int n = 0; n < OUTPUTS; n++) sums[n] *= shrink;
        _Pragma("unroll 16") for (int key = 0; key < KEYS; key++) {
            UNROLLED for (int n = 0; n < OUTPUTS; n++)
                sums[n] += powers[own][key] * v_shared[key * VALUE_QUADS + min(lane + n * LANES, VALUE_QUADS - 1)];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    lanes[own][lane] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    total = 0;
    UNROLLED for (int n = 0; n < LANES; n++) total += lanes[own][n];
    UNROLLED for (int n = 0; n < OUTPUTS; n++) {
        const int column = (lane + n * LANES) * 4;
        const float4 result = total > 0 || (!GUARDED && s.keys > 0) ? sums[n] / total : sums[n] * 0;
        if (query < s.queries && column < s.value_depth) {
            STORE4(y, AT(y, head, query) + column, s.value_depth - column, result)
        }
    }
}
