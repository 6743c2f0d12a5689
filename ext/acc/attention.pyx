"""Attention with a running softmax, so that neither the scores nor a causal mask are ever stored.

Many queries, as in a prompt, go through the matrix tile, on keys and values that each task packs. A few, as in a
decoder's step, are bound by reading the cache. They read it once for all heads that share it, in chunks of columns
whose results are then merged, and copy it into the present cache on the way.
"""

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, expf, isnan
from libc.stdint cimport int64_t

from armnn_py._ext.sizes cimport Formulas
from armnn_py._ext.step cimport Operand, Step, address, floats
from functions cimport exp_of_small, hyperbolic_tangent
from lent_products cimport LENT_DEPTH, LENT_SIDE, LENT_STEP, LentProduct, LentProducts
from simd cimport at_least, first_lanes, if_less, lane_max, lane_sum, prefetch_bytes, round_up

include "tile.pxi"
include "few_rows.pxi"
include "heads.pxi"
include "kv_cache.pxi"

cdef enum:
    QUERIES = 48
    KEYS = 320  # A multiple of every PANEL and of LENT_SIDE, and at most LENT_DEPTH.
    SCORE_PITCH = KEYS + 16
    CHUNK = 256  # Columns. It is fixed, so that the result does not depend on the number of threads.
    HEADER = 16  # Floats before a chunk's sums, of which two hold its `Softmax`.
    STREAMED_FLOATS = 1 << 15  # A larger cache will have left the processor's before the next step reads it.
    UNLIMITED = 1 << 30
    OUTSIDE_THE_CACHE = 1

ctypedef struct Softmax:
    float peak, total  # The largest score so far, and the sum of exp(score - peak).

ctypedef struct Query:
    Py_ssize_t batch, head, index
    Py_ssize_t first, end  # The columns that it sees.


cdef inline float peak_of(const float* scores, Py_ssize_t count, float peak) noexcept nogil:
    """The largest of `peak` and the scores, which must have room for whole vectors."""
    cdef Py_ssize_t i = 0
    cdef vfloat first = splat(peak), second = first
    while i + 2 * LANES <= count:
        first, second = at_least(first, load(scores + i)), at_least(second, load(scores + i + LANES))
        i += 2 * LANES
    while i < count:
        first = at_least(first, first_lanes(load(scores + i), count - i, -INFINITY))
        i += LANES
    return lane_max(at_least(first, second))


cdef inline float exponentiate(float* scores, Py_ssize_t count, float peak) noexcept nogil:
    """Replace each score by exp(score - peak), and give their sum."""
    cdef Py_ssize_t i = 0
    cdef vfloat weights, total = splat(0)
    while i + LANES <= count:
        weights = exp_of_small(load(scores + i) - splat(peak))
        store(scores + i, weights)
        total, i = total + weights, i + LANES
    if i < count:
        weights = exp_of_small(first_lanes(load(scores + i), count - i, -INFINITY) - splat(peak))
        store(scores + i, weights)
        total += weights
    return lane_sum(total)


cdef inline void scale_row(const float* x, float* out, Py_ssize_t count, float factor) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < count by LANES:
        store_some(out + i, load(x + i) * splat(factor), count - i)


@cython.final
cdef class Attention(Step):
    """The operators Attention and CachedAttention. `steps` lists what is to be run, of which this is one.

    All operands are broadcast to [batch, head, position, depth], `starts` and `ends` to [batch], `sinks` to [head].
    A cache has `cache_batch` rows of its own. `lent` is a matrix unit's products, with which many queries are then
    multiplied in bfloat16.
    """

    cdef Heads query, mask, visible, out, starts, ends, sinks
    cdef Cached key, value
    cdef Py_ssize_t batch, cache_batch, heads, key_heads, queries, held, added, keys, behind, ahead
    cdef Py_ssize_t task_queries, tasks_per_head, chunks, key_floats, value_floats, sum_pitch, worker_floats
    cdef int64_t offender
    cdef Formulas sized_with
    cdef const LentProducts* lent  # May be NULL.
    cdef float scale, softcap
    cdef bint guarded, has_cache, is_few, fills_on_the_way, streams

    def __init__(
        self, *, query, key, value, out, float scale, workspace, mask=None, visible=None, bint guarded=False,
        behind=None, ahead=None, float softcap=0, sinks=None, pasts=None, presents=None, cache_batch=0, starts=None,
        ends=None, lent=None,
    ):
        if lent is not None and key.shape[3] <= LENT_DEPTH:
            self.lent = <const LentProducts*>PyCapsule_GetPointer(lent, "LentProducts")
        self.has_cache = pasts is not None
        self.take_side(&self.key, key, pasts and pasts[0], presents[0] if self.has_cache else key)
        self.take_side(&self.value, value, pasts and pasts[1], presents[1] if self.has_cache else value)
        take_heads(self, &self.query, query)
        take_heads(self, &self.mask, mask)
        take_heads(self, &self.visible, visible)
        take_heads(self, &self.out, out)
        take_heads(self, &self.starts, starts)
        take_heads(self, &self.ends, ends)
        take_heads(self, &self.sinks, sinks)
        self.scale, self.guarded, self.softcap = scale, guarded, softcap
        self.behind = UNLIMITED if behind is None else min(behind, UNLIMITED)
        self.ahead = UNLIMITED if ahead is None else min(ahead, UNLIMITED)
        self.heads, self.key_heads = out.shape[1], key.shape[1]
        self.follow(&self.batch, out.shape[0])
        self.follow(&self.cache_batch, cache_batch)
        self.follow(&self.queries, out.shape[2])
        self.follow(&self.held, pasts[1].shape[2] if self.has_cache else 0)
        self.follow(&self.added, value.shape[2])
        self.follow(&self.keys, (presents[1] if self.has_cache else value).shape[2])
        self.sized_with = self.formulas
        self.prepare(workspace)

    cdef int take_side(self, Cached* side, new, past, present) except -1:
        take_heads(self, &side.new, new)
        take_heads(self, &side.past, past)
        take_heads(self, &side.present, present)
        return self.follow(&side.depth, new.shape[3])

    cdef Py_ssize_t resize(self) noexcept nogil:
        cdef Py_ssize_t every_head = self.batch * self.heads, parts = 1, threads = self.threads, rows
        self.is_few, self.sum_pitch = self.queries <= FEW_ROWS, round_up(self.value.depth, 16)
        self.fills_on_the_way = self.has_cache and self.is_few and self.cache_batch == self.batch
        self.streams = self.batch * self.key_heads * self.keys * self.value.depth >= STREAMED_FLOATS
        self.chunks = max(1, pieces(self.keys, CHUNK))
        if self.is_few:
            rows = self.heads // self.key_heads * self.queries
            self.tasks, self.worker_floats = self.batch * self.key_heads * self.chunks, rows * SCORE_PITCH
            return (threads * self.worker_floats + self.tasks * rows * (HEADER + self.sum_pitch)) * 4 + 64
        while every_head * parts % threads and every_head * parts < 6 * threads and self.queries >= 2 * parts * QUERIES:
            parts += 1
        self.task_queries = round_up(pieces(self.queries, parts), TILE_ROWS)
        self.tasks_per_head = pieces(self.queries, self.task_queries)
        self.tasks = every_head * self.tasks_per_head
        self.key_floats = round_up(self.keys, PANEL) * self.key.depth
        self.value_floats = round_up(self.value.depth, PANEL) * self.keys
        if self.lent:
            self.key_floats = pieces(self.keys, LENT_SIDE) * pieces(self.key.depth, LENT_SIDE) * LENT_STEP
            self.value_floats = pieces(self.keys, LENT_SIDE) * pieces(self.value.depth, LENT_SIDE) * LENT_STEP
        rows = QUERIES * (SCORE_PITCH + self.sum_pitch)
        self.worker_floats = round_up(self.key_floats + self.value_floats + rows, 32)
        return threads * self.worker_floats * 4

    def failure(self, int status):
        return f"position {self.offender} is out of range for a cache of {self.held} that grows to {self.keys}"

    cdef int find_tokens(self, Py_ssize_t batch, Tokens* tokens) noexcept nogil:
        tokens.start = self.held
        if self.starts.data.base:
            tokens.start = (<int64_t*>address(self.starts.data))[batch * self.starts.batch]
        if not 0 <= tokens.start <= min(self.held, self.keys - self.added):
            self.offender = tokens.start
            return OUTSIDE_THE_CACHE
        tokens.end = tokens.stop = tokens.start + self.added
        tokens.first_query = max(0, tokens.stop - self.queries) if self.starts.data.base else tokens.start
        if self.ends.data.base:
            tokens.end = max(0, min(tokens.stop, (<int64_t*>address(self.ends.data))[batch * self.ends.batch]))
        return 0

    cdef inline Query query_at(self, Tokens tokens, Py_ssize_t batch, Py_ssize_t head, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t position = tokens.first_query + index
        return Query(batch, head, index, max(0, position - self.behind), min(tokens.end, position + self.ahead + 1))

    cdef inline void mask_scores(
        self, Query query, float* scores, Py_ssize_t column, Py_ssize_t count, bint mask_is_added
    ) noexcept nogil:
        """Cap and mask one query's scores, which are those from `column` on."""
        cdef const float* mask = NULL
        cdef const float* visible
        cdef vfloat shown
        cdef Py_ssize_t i
        if self.softcap:
            for i from 0 <= i < count by LANES:
                store(scores + i, hyperbolic_tangent(load(scores + i) / splat(self.softcap)) * splat(self.softcap))
        if self.mask.data.base:
            mask = head_of(&self.mask, query.batch, query.head, query.index) + column
        if mask and not mask_is_added:
            for i from 0 <= i < count by LANES:
                store(scores + i, load(scores + i) + load_some(mask + i, count - i))
        if self.visible.data.base:  # The mask takes the place of each score that is not visible.
            visible = head_of(&self.visible, query.batch, query.head, query.index) + column
            for i from 0 <= i < count by LANES:
                shown = load_some(visible + i, count - i)
                store(scores + i, if_less(splat(0), shown, load(scores + i), load_some(mask + i, count - i)))
        for i in range(min(count, query.first - column)):
            scores[i] = -INFINITY
        for i in range(max(0, query.end - column), count):
            scores[i] = -INFINITY

    cdef inline void weigh(
        self, float* scores, Py_ssize_t count, float peak, Softmax* softmax, float* sums
    ) noexcept nogil:
        """Turn scores into weights, and bring the sums so far to the new `peak`."""
        cdef float before = softmax.peak, total = exponentiate(scores, count, peak), factor
        softmax.peak = peak
        if self.guarded and isnan(total + softmax.total):
            memset(scores, 0, count * 4)
        elif softmax.total != 0 and softmax.peak != before:
            factor = expf(before - softmax.peak)
            scale_row(sums, sums, self.sum_pitch, factor)
            softmax.total *= factor
        softmax.total += total

    cdef inline void finish(self, Query query, Softmax softmax, const float* sums) noexcept nogil:
        cdef float sink, top, factor = 1
        if self.sinks.data.base:
            sink = floats(self.sinks.data)[query.head * self.sinks.batch]
            top = max(sink, softmax.peak)
            factor = expf(softmax.peak - top)
            softmax.total = softmax.total * factor + expf(sink - top)
        if softmax.total > 0 or (query.first < query.end and not self.guarded):
            factor /= softmax.total
        else:
            factor = 0
        scale_row(sums, head_of(&self.out, query.batch, query.head, query.index), self.value.depth, factor)

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        cdef float* room = floats(self.scratch) + worker * self.worker_floats
        return self.run_few(task, room) if self.is_few else self.run_many(task, room)

    # Many queries.

    cdef int run_many(self, Py_ssize_t task, float* keys) noexcept nogil:
        """A task takes all of one head's queries, or some if there are few heads."""
        cdef Py_ssize_t batch = task // self.tasks_per_head // self.heads
        cdef Py_ssize_t head = task // self.tasks_per_head % self.heads
        cdef Py_ssize_t first = task % self.tasks_per_head * self.task_queries
        cdef Py_ssize_t end = min(first + self.task_queries, self.queries)
        cdef Py_ssize_t key_head = head // (self.heads // self.key_heads)
        cdef float* values = keys + self.key_floats
        cdef Tokens tokens
        if self.find_tokens(batch, &tokens):
            return OUTSIDE_THE_CACHE
        cdef Py_ssize_t packed = self.query_at(tokens, batch, head, end - 1).end
        cdef const float* key_lines = head_of(&self.key.present, batch, key_head, 0)
        cdef const float* value_lines = head_of(&self.value.present, batch, key_head, 0)
        if self.lent:
            self.lent.pack_columns(key_lines, self.key.present.position, self.key.depth, packed, keys)
            self.lent.pack_rows(value_lines, self.value.present.position, packed, self.value.depth, values)
        else:
            pack_panels(key_lines, 1, self.key.present.position, self.key.depth, packed, self.scale, keys)
            pack_panels(value_lines, self.value.present.position, 1, packed, self.value.depth, 1, values)
        while first < end:
            self.attend(tokens, batch, head, first, min(end - first, <Py_ssize_t>QUERIES), keys, values, packed)
            first += QUERIES
        return 0

    cdef inline void multiply(
        self, Tiles* t, const float* a, Py_ssize_t pitch, Py_ssize_t rows, float scale
    ) noexcept nogil:
        """Float32 keys were scaled as they were packed. Rounded ones would lose digits by that."""
        cdef LentProduct product
        if self.lent:
            product = LentProduct(
                a=a, panels=t.panels, residual=t.residual, out=t.out, rows=rows, depth=t.depth, columns=t.columns,
                a_pitch=pitch, panel_stride=t.panel_stride, residual_pitch=t.residual_pitch, out_pitch=t.out_pitch,
            )
            self.lent.multiply(&product, scale)
        else:
            multiply_matrix(t, a, pitch, rows)

    cdef inline Py_ssize_t panel_floats(self, Py_ssize_t depth) noexcept nogil:
        return pieces(depth, LENT_SIDE) * LENT_STEP if self.lent else depth * PANEL

    cdef inline bint masks_any(
        self, Tokens tokens, Py_ssize_t first, Py_ssize_t count, Py_ssize_t column, Py_ssize_t width
    ) noexcept nogil:
        """Whether `mask_scores` has more to do for these queries and columns than to add the mask."""
        if self.softcap or self.visible.data.base:
            return True
        if self.query_at(tokens, 0, 0, first + count - 1).first > column:
            return True
        return self.query_at(tokens, 0, 0, first).end < column + width

    cdef inline void prefetch_row(self, Py_ssize_t batch, Py_ssize_t head, Py_ssize_t index) noexcept nogil:
        """A query's result, and the next head's operands at its place. They are too scattered for the processor."""
        cdef Py_ssize_t key_head
        prefetch_bytes(head_of(&self.out, batch, head, index), self.value.depth * 4)
        batch, head = batch + (head + 1) // self.heads, (head + 1) % self.heads
        key_head = head * self.key_heads // self.heads
        prefetch_bytes(head_of(&self.query, batch, head, index), self.key.depth * 4)
        prefetch_bytes(head_of(&self.key.present, batch, key_head, index), self.key.depth * 4)
        prefetch_bytes(head_of(&self.value.present, batch, key_head, index), self.value.depth * 4)

    cdef void attend(
        self, Tokens tokens, Py_ssize_t batch, Py_ssize_t head, Py_ssize_t first, Py_ssize_t count,
        const float* keys, float* values, Py_ssize_t packed,
    ) noexcept nogil:
        cdef Softmax softmaxes[QUERIES]
        cdef float peaks[QUERIES]
        cdef float* scores = values + self.value_floats
        cdef float* sums = scores + QUERIES * SCORE_PITCH
        cdef Py_ssize_t row, width, pitch = self.sum_pitch
        cdef Py_ssize_t panel = <Py_ssize_t>LENT_SIDE if self.lent else <Py_ssize_t>PANEL
        cdef Py_ssize_t column = self.query_at(tokens, batch, head, first).first // panel * panel
        cdef Py_ssize_t end = self.query_at(tokens, batch, head, first + count - 1).end
        cdef bint adds_mask = self.mask.data.base != NULL and not self.softcap
        cdef float* line
        cdef Tiles t
        cdef bint has_sums = False
        if column >= end:
            memset(sums, 0, count * pitch * 4)
        for row in range(count):
            softmaxes[row] = Softmax(-FLT_MAX, 0)
        while column < end:
            width = min(end - column, <Py_ssize_t>KEYS)
            t = plain_tiles(keys + column // panel * self.panel_floats(self.key.depth), self.key.depth, width)
            t.panel_stride, t.out, t.out_pitch = self.panel_floats(self.key.depth), scores, SCORE_PITCH
            if adds_mask:
                t.residual, t.residual_pitch = head_of(&self.mask, batch, head, first) + column, self.mask.position
            self.multiply(&t, head_of(&self.query, batch, head, first), self.query.position, count, self.scale)
            if self.masks_any(tokens, first, count, column, width):
                for row in range(count):
                    line = scores + row * SCORE_PITCH
                    self.mask_scores(self.query_at(tokens, batch, head, first + row), line, column, width, adds_mask)
            for row in range(count):  # In a loop of their own, the rows' long chains of latencies overlap.
                peaks[row] = peak_of(scores + row * SCORE_PITCH, width, softmaxes[row].peak)
            for row in range(count):
                if not has_sums:
                    self.prefetch_row(batch, head, first + row)
                self.weigh(scores + row * SCORE_PITCH, width, peaks[row], &softmaxes[row], sums + row * pitch)
            t = plain_tiles(values + self.panel_floats(column), width, round_up(self.value.depth, LANES))
            t.panel_stride, t.out, t.out_pitch = self.panel_floats(packed), sums, pitch
            if has_sums:
                t.residual, t.residual_pitch = sums, pitch
            self.multiply(&t, scores, SCORE_PITCH, count, 1)
            column, has_sums = column + width, True
        for row in range(count):
            self.finish(self.query_at(tokens, batch, head, first + row), softmaxes[row], sums + row * pitch)

    # A few queries. A task's rows are the queries of all heads that share its keys.

    cdef inline Query row_of(self, Tokens tokens, Py_ssize_t group, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t head = group % self.key_heads * (self.heads // self.key_heads) + row // self.queries
        return self.query_at(tokens, group // self.key_heads, head, row % self.queries)

    cdef inline float* partial_results(self, Py_ssize_t task, Py_ssize_t rows) noexcept nogil:
        """For each row of the task, a header and then its sums."""
        return floats(self.scratch) + self.threads * self.worker_floats + task * rows * (HEADER + self.sum_pitch)

    cdef int run_few(self, Py_ssize_t task, float* scores) noexcept nogil:
        cdef Py_ssize_t group = task // self.chunks, rows = self.heads // self.key_heads * self.queries, row
        cdef Py_ssize_t first = task % self.chunks * CHUNK, end = min(first + CHUNK, self.keys)
        cdef Py_ssize_t pitch = HEADER + self.sum_pitch
        cdef float peak
        cdef float* line
        cdef float* results = self.partial_results(task, rows)
        cdef Tokens tokens
        if self.find_tokens(group // self.key_heads, &tokens):
            return OUTSIDE_THE_CACHE
        cdef Py_ssize_t seen = max(first, self.row_of(tokens, group, 0).first)
        cdef Py_ssize_t seen_end = min(end, self.row_of(tokens, group, rows - 1).end)
        memset(results, 0, rows * pitch * 4)
        self.sweep(&self.key, tokens, group, first, end, seen, seen_end, scores, NULL)
        for row in range(rows):
            (<Softmax*>(results + row * pitch)).peak = -FLT_MAX
            if seen < seen_end:
                line = scores + row * SCORE_PITCH
                self.mask_scores(self.row_of(tokens, group, row), line, seen, seen_end - seen, False)
                peak = peak_of(line, seen_end - seen, -FLT_MAX)
                self.weigh(line, seen_end - seen, peak, <Softmax*>(results + row * pitch), NULL)
        self.sweep(&self.value, tokens, group, first, end, seen, seen_end, scores, results + HEADER)
        if self.fills_on_the_way and self.streams:
            end_streaming()
        return self.merge(group) if self.chunks == 1 else 0

    cdef inline void sweep(
        self, const Cached* side, Tokens tokens, Py_ssize_t group, Py_ssize_t column, Py_ssize_t end,
        Py_ssize_t seen, Py_ssize_t seen_end, float* scores, float* sums,
    ) noexcept nogil:
        """Go through a chunk's columns. Those that are seen give scores, or with `sums` are weighed and added."""
        cdef Py_ssize_t batch = group // self.key_heads, key_head = group % self.key_heads
        cdef Py_ssize_t shared = self.heads // self.key_heads, head, index, row, limit
        cdef const float* query
        cdef Lines lines
        if not self.fills_on_the_way or floats(side.past.data) == floats(side.present.data):
            column = max(column, min(seen, tokens.start))
            end = min(end, max(seen_end, tokens.stop))
        while column < end:
            limit = seen if column < seen else seen_end if column < seen_end else end
            lines = lines_from(side, tokens, batch, key_head, column, min(min(limit, end) - column, <Py_ssize_t>LANES))
            if lines.source:
                fetch_lines(lines.source, lines.pitch, lines.count, side.depth)
            if self.fills_on_the_way:
                write_lines(side, lines, batch, key_head, column, self.streams)
            for head in range(shared if seen <= column < seen_end else 0):
                for index in range(self.queries):
                    row = head * self.queries + index
                    if sums:
                        add_weighted_lines(
                            sums + row * (HEADER + self.sum_pitch), scores + row * SCORE_PITCH + column - seen,
                            lines.source, lines.pitch, lines.count, side.depth,
                        )
                    else:
                        query = head_of(&self.query, batch, key_head * shared + head, index)
                        store(
                            scores + row * SCORE_PITCH + column - seen,
                            dot_lines(query, lines.source, lines.pitch, lines.count, side.depth) * splat(self.scale),
                        )
            column += lines.count

    cdef int merge(self, Py_ssize_t group) noexcept nogil:
        """Add the later chunks' results to the first's, and write the output."""
        cdef Py_ssize_t rows = self.heads // self.key_heads * self.queries, pitch = HEADER + self.sum_pitch
        cdef Py_ssize_t row, chunk, i
        cdef float* sums
        cdef const float* part
        cdef float own, other, peak
        cdef Softmax softmax, later
        cdef Tokens tokens
        self.find_tokens(group // self.key_heads, &tokens)
        for row in range(rows):
            sums = self.partial_results(group * self.chunks, rows) + row * pitch + HEADER
            softmax = (<Softmax*>(sums - HEADER))[0]
            for chunk in range(1, self.chunks):
                part = sums + chunk * rows * pitch
                later = (<Softmax*>(part - HEADER))[0]
                peak = max(softmax.peak, later.peak)
                own, other = expf(softmax.peak - peak), expf(later.peak - peak)
                softmax = Softmax(peak, softmax.total * own + later.total * other)
                if self.guarded and isnan(softmax.total):
                    own = other = 0
                for i from 0 <= i < self.sum_pitch by LANES:
                    store(sums + i, load(sums + i) * splat(own) + load(part + i) * splat(other))
            self.finish(self.row_of(tokens, group, row), softmax, sums)
        return 0

    cdef int fill(self, Py_ssize_t task) noexcept nogil:
        """Write one chunk of one head of the present cache."""
        cdef Py_ssize_t group = task // self.chunks, batch = group // self.key_heads, head = group % self.key_heads
        cdef Py_ssize_t column, first = task % self.chunks * CHUNK, end = min(first + CHUNK, self.keys)
        cdef const Cached* side
        cdef Tokens tokens
        cdef Lines lines
        cdef int which
        if self.find_tokens(batch, &tokens):
            return OUTSIDE_THE_CACHE
        for which in range(2):
            side, column = &self.value if which else &self.key, first
            while column < end:
                lines = lines_from(side, tokens, batch, head, column, end - column)
                write_lines(side, lines, batch, head, column, False)
                column += lines.count
        return 0

    def steps(self):
        """To be called once."""
        steps = [*([Filling(self)] if self.has_cache else []), self, Merging(self)]
        self.sized_with = None
        return steps


cdef class Phase(Step):
    """A part of attention that all tasks of another must wait for. It has no tasks at sizes that do not need it."""

    cdef Attention attention

    def __init__(self, Attention attention not None):
        self.attention, self.formulas = attention, attention.sized_with
        self.prepare()

    def failure(self, int status):
        return self.attention.failure(status)


cdef class Filling(Phase):
    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = self.attention.cache_batch * self.attention.key_heads * self.attention.chunks
        if self.attention.fills_on_the_way:
            self.tasks = 0
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        return self.attention.fill(task)


cdef class Merging(Phase):
    cdef Py_ssize_t resize(self) noexcept nogil:
        self.tasks = 0
        if self.attention.is_few and self.attention.chunks > 1:
            self.tasks = self.attention.batch * self.attention.key_heads
        return 0

    cdef int run(self, Py_ssize_t task, int worker) noexcept nogil:
        return self.attention.merge(task)
