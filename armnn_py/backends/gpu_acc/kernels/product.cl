// Convolutions and matrix products as one tiled product: y[row, column] = sum over k of x[row, k] * w[k, column].
//
// A row is an output pixel, and k runs over the kernel's taps and the input's channels. x is
// [batch, images, height, width, channels] and w [batch, depth, columns], both in aligned quads.
//
// A work-group computes TILE_ROWS x TILE_COLUMNS, and a work-item ITEM_ROWS x ITEM_COLUMNS of that. Small products
// would leave the device idle, so the depth can be shared out twice: among the TEAMS of a work-group, which add up
// in local memory, and among `splits` work-groups, whose partial sums the second kernel adds up.

typedef struct {
    int rows, columns, depth, height, width;
    int stride_y, stride_x, dilation_y, dilation_x, before_y, before_x;
    Divisor output_height, output_width, channels, kernel_width;
    Divisor column_tiles, row_tiles, splits;
    int split_depth;  // A multiple of TILE_DEPTH * TEAMS.
    int input_zero, items;
    Divisor column_quads, row_count;
} Sizes;

#include "finish.cl"

// What local memory holds. With HALVES, each TILE_DEPTH of products is one partial sum.
#if HALVES
#define Shared ushort
#define SHARED_X as_ushort4
#else
#define Shared Sum
#define SHARED_X KEPT_INPUT
#endif

#define ACROSS (TILE_COLUMNS / ITEM_COLUMNS)
#define DOWN (TILE_ROWS / ITEM_ROWS)
#define TEAM (ACROSS * DOWN)
#define ROW_QUADS (TILE_ROWS / 4)
#define COLUMN_QUADS (TILE_COLUMNS / 4)
#define DEPTH_QUADS (TILE_DEPTH / 4)
#define ITEM_QUADS (ITEM_COLUMNS / 4)
#define X_LOADS (TILE_ROWS * DEPTH_QUADS / TEAM)
#define W_LOADS (TILE_DEPTH * COLUMN_QUADS / TEAM)
#define X_PITCH (ROW_QUADS + 1)  // x is turned on its way into local memory. The spare quad spreads it over the banks.
#define STAGE (TILE_DEPTH * (X_PITCH + COLUMN_QUADS))
#define TEAM_SUMS (TEAMS > 1 ? TILE_ROWS * COLUMN_QUADS : 0)
#define TEAM_SPACE (STAGES * STAGE > TEAM_SUMS ? STAGES * STAGE : TEAM_SUMS)

// Where the window of an output pixel starts.
typedef struct { int at, y, x; } Origin;

INLINE Origin origin(PARAMETERS, const int batch, int row) {
    row = min(row, s.rows - 1);
    Origin o = {batch * x.strides[0], 0, 0};
#if POINTWISE
    o.at += row * x.strides[3];
#else
    o.x = peel(&row, s.output_width);
    o.y = peel(&row, s.output_height);
    o.at += row * x.strides[1];
#if TRANSPOSED
    o.y += s.before_y, o.x += s.before_x;
#else
    o.y = o.y * s.stride_y - s.before_y, o.x = o.x * s.stride_x - s.before_x;
    o.at += o.y * x.strides[2] + o.x * x.strides[3];
#endif
#endif
    return o;
}

// One team's next TILE_DEPTH of both operands, from global memory into registers.
INLINE void fetch(PARAMETERS, const Origin *origins, const int w_at, const uint member, const int start,
                  Input4 *xs, Weight4 *ws) {
    const int k = start + member % DEPTH_QUADS * 4;
#if !POINTWISE
    int tap = k;
    const int channel = peel(&tap, s.channels), dx = peel(&tap, s.kernel_width) * s.dilation_x, dy = tap * s.dilation_y;
#endif
    UNROLLED for (int i = 0; i < X_LOADS; i++) {
        const Origin o = origins[i];
#if POINTWISE
        const bool inside = true;
        const int at = o.at + k;
#elif TRANSPOSED
        const int iy = (o.y - dy) / s.stride_y, ix = (o.x - dx) / s.stride_x;
        const bool inside = (iy * s.stride_y == o.y - dy) & (ix * s.stride_x == o.x - dx) & ((uint)iy < s.height) &
                            ((uint)ix < s.width);
        const int at = o.at + iy * x.strides[2] + ix * x.strides[3] + channel;
#else
        const bool inside = ((uint)(o.y + dy) < s.height) & ((uint)(o.x + dx) < s.width);
        const int at = o.at + (dy * x.strides[2] + dx * x.strides[3] + channel);
#endif
        xs[i] = PADDING;
        if (inside & (k < s.depth)) xs[i] = FETCH4(Input4, x, at);
    }
    UNROLLED for (int i = 0; i < W_LOADS; i++) {
        const int line = start + member / COLUMN_QUADS + i * (TEAM / COLUMN_QUADS);
        ws[i] = 0;
        if (line < s.depth) ws[i] = FETCH4(Weight4, w, w_at + line * w.strides[1]);
    }
}

INLINE void share(__local Kept4 *stage, const uint member, const Input4 *xs, const Weight4 *ws, const Sizes s) {
    __local Shared *turned = (__local Shared *)stage + member % DEPTH_QUADS * 16 * X_PITCH + member / DEPTH_QUADS;
    UNROLLED for (int i = 0; i < X_LOADS; i++, turned += TEAM / DEPTH_QUADS) {
        turned[0] = SHARED_X(xs[i]).s0, turned[4 * X_PITCH] = SHARED_X(xs[i]).s1;
        turned[8 * X_PITCH] = SHARED_X(xs[i]).s2, turned[12 * X_PITCH] = SHARED_X(xs[i]).s3;
    }
    UNROLLED for (int i = 0; i < W_LOADS; i++) stage[TILE_DEPTH * X_PITCH + member + i * TEAM] = KEPT_WEIGHT(ws[i]);
}

INLINE void accumulate(const __local Kept4 *stage, const int down, const int across, Part4 *sums) {
    UNROLLED for (int k = 0; k < TILE_DEPTH; k++) {
        Part4 b[ITEM_QUADS];
        UNROLLED for (int j = 0; j < ITEM_QUADS; j++)
            b[j] = part(stage[TILE_DEPTH * X_PITCH + k * COLUMN_QUADS + across + j * ACROSS]);
        UNROLLED for (int i = 0; i < ITEM_ROWS / 4; i++) {
            const Part4 quad = part(stage[k * X_PITCH + down + i * DOWN]);
            const Part a[4] = {quad.s0, quad.s1, quad.s2, quad.s3};
            UNROLLED for (int n = 0; n < 4 * ITEM_QUADS; n++) {
                Part4 *sum = sums + i * 4 * ITEM_QUADS + n;
                *sum = MULTIPLY_ADD((Part4)a[n / ITEM_QUADS], b[n % ITEM_QUADS], *sum);
            }
        }
    }
}

// Where in the tile a work-item's nth sum belongs.
#define SUM_ROW(n) (((n) / ITEM_QUADS / 4 * DOWN + down) * 4 + (n) / ITEM_QUADS % 4)
#define SUM_QUAD(n) ((n) % ITEM_QUADS * ACROSS + across)
#define SUMS (ITEM_ROWS * ITEM_QUADS)
#define RESULTS ((SUMS + TEAMS - 1) / TEAMS)
#if TEAMS > 1
#define RESULT_ROW(n) (((uint)get_local_id(0) + (n) * TEAM * TEAMS) / COLUMN_QUADS)
#define RESULT_QUAD(n) ((uint)get_local_id(0) % COLUMN_QUADS)
#else
#define RESULT_ROW SUM_ROW
#define RESULT_QUAD SUM_QUAD
#endif
#define EACH_RESULT(statement)                                                                   \
    UNROLLED for (int n = 0; n < RESULTS; n++) {                                                 \
        const int row = first_row + RESULT_ROW(n), column = first_column + RESULT_QUAD(n) * 4;   \
        const bool exists = (row < s.rows) & (column < s.columns) & (RESULT_ROW(n) < TILE_ROWS); \
        statement;                                                                               \
    }
#define PARTIAL_AT(split) \
    (batch * partial.strides[0] + (split) * partial.strides[1] + row * partial.strides[2] + column)

KERNEL(compute, TEAM * TEAMS) {
    __local Sum4 space[TEAMS * TEAM_SPACE];
    const uint item = get_local_id(0), team = TEAMS > 1 ? item / TEAM : 0, member = item % TEAM;
    const int down = member / ACROSS, across = member % ACROSS;
    __local Sum4 *own = space + team * TEAM_SPACE;
    int batch = get_group_id(0);
    const int first_column = peel(&batch, s.column_tiles) * TILE_COLUMNS;
    const int first_row = peel(&batch, s.row_tiles) * TILE_ROWS, split = peel(&batch, s.splits);
    const int last_quad = (s.columns - 1) & ~3;

    Origin origins[X_LOADS];
    UNROLLED for (int i = 0; i < X_LOADS; i++)
        origins[i] = origin(ARGUMENTS, batch, first_row + member / DEPTH_QUADS + i * (TEAM / DEPTH_QUADS));
    const int w_at = batch * w.strides[0] + min(first_column + (int)(member % COLUMN_QUADS) * 4, last_quad);

    Sum4 sums[SUMS];
    Input4 xs[X_LOADS];
    Weight4 ws[W_LOADS];
    UNROLLED for (int n = 0; n < SUMS; n++) sums[n] = 0;
    int start = split * s.split_depth, stage = 0;
    const int end = min(start + s.split_depth, s.depth);
    fetch(ARGUMENTS, origins, w_at, member, start + team * TILE_DEPTH, xs, ws);
    do {
        share((__local Kept4 *)own + stage, member, xs, ws, s);
        barrier(CLK_LOCAL_MEM_FENCE);
        start += TEAMS * TILE_DEPTH;
        if (start < end) fetch(ARGUMENTS, origins, w_at, member, start + team * TILE_DEPTH, xs, ws);
#if HALVES
        half4 parts[SUMS];
        UNROLLED for (int n = 0; n < SUMS; n++) parts[n] = (half4)(half)0;
        accumulate((__local Kept4 *)own + stage, down, across, parts);
        UNROLLED for (int n = 0; n < SUMS; n++) sums[n] += whole(parts[n]);
#else
        accumulate(own + stage, down, across, sums);
#endif
#if STAGES == 2
        stage = STAGE - stage;
#else
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
    } while (start < end);

#if TEAMS > 1
#if STAGES == 2
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    UNROLLED for (int n = 0; n < SUMS; n++) own[SUM_ROW(n) * COLUMN_QUADS + SUM_QUAD(n)] = sums[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLLED for (int n = 0; n < RESULTS; n++) {
        sums[n] = 0;
        UNROLLED for (int t = 0; t < TEAMS; t++)
            sums[n] += space[t * TEAM_SPACE + (item + n * TEAM * TEAMS) % TEAM_SUMS];
    }
#endif
    if (s.splits.value > 1) {
        EACH_RESULT(if (exists) partial_store4(PARTIAL_AT(split), sums[n]))
        return;
    }
    // All loads come before the first store, and none is behind a branch, so that their waits overlap.
    float4 results[RESULTS];
    EACH_RESULT(results[n] = finished(ARGUMENTS, sums[n], batch, min(row, s.rows - 1), min(column, last_quad)))
    EACH_RESULT(if (exists) deliver(ARGUMENTS, results[n], batch, row, column))
}

KERNEL(add_splits, GROUP) {
    int batch = get_global_id(0);
    if (batch >= s.items) return;
    const int column = peel(&batch, s.column_quads) * 4, row = peel(&batch, s.row_count);
    Sum4 sum = 0;
    _Pragma("unroll 8") for (int split = 0; split < s.splits.value; split++) sum += partial_load4(PARTIAL_AT(split));
    deliver(ARGUMENTS, finished(ARGUMENTS, sum, batch, row, column), batch, row, column);
}
