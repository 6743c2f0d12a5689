// All steps of an RNN (GATES 1), a GRU (3) or an LSTM (4). A work-group takes one batch entry through time, with its
// state in local memory. x is [steps, batch, GATES * SIZE], w [SIZE, GATES * SIZE] and y [steps, batch, SIZE].

typedef struct {
    int steps, reverse, has_extra, has_lengths, relu, input_forget, linear_before_reset, fault;
    float clip, memory_clip;
} Sizes;

#define EACH_UNIT for (int unit = get_local_id(0); unit < SIZE; unit += GROUP)
#define STATE_AT(x) (entry * x.strides[0] + unit)
#define GIVEN(gate) x_load(time * x.strides[0] + entry * x.strides[1] + (gate) * SIZE + unit)
#define RECALLED(gate, state) recalled(ARGUMENTS, state, (gate) * SIZE + unit)
#define EXTRA(part) (s.has_extra ? extra_load((part) * SIZE + unit) : 0)
#define CLIPPED(value) bounded(value, -s.clip, s.clip)

INLINE float recalled(PARAMETERS, const __local float *state, const int column) {
    float sum = 0;
    _Pragma("unroll 8") for (int k = 0; k < SIZE; k++) sum += state[k] * w_load(k * w.strides[0] + column);
    return sum;
}

KERNEL(compute, GROUP) {
    __local float now[SIZE], next[SIZE], other[SIZE];  // The last is an LSTM's memory, or a GRU's state after reset.
    const int entry = get_group_id(0), length = s.has_lengths ? lengths_load(entry) : s.steps;
    if (length < 0 || length > s.steps) atomic_min(partial_memory, s.fault);
    EACH_UNIT now[unit] = hidden_load(STATE_AT(hidden)), other[unit] = cells_load(STATE_AT(cells));
    for (int step = 0; step < s.steps; step++) {
        const int time = s.reverse ? s.steps - 1 - step : step;
        barrier(CLK_LOCAL_MEM_FENCE);
#if GATES == 3
        EACH_UNIT {
            next[unit] = sigmoid(CLIPPED(GIVEN(1) + RECALLED(1, now)));
            other[unit] = s.linear_before_reset ? now[unit] : now[unit] * next[unit];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#endif
        EACH_UNIT {
            const float first = GIVEN(0) + RECALLED(0, now);
#if GATES == 1
            next[unit] = s.relu ? bounded(CLIPPED(first), 0, INFINITY) : tanh(CLIPPED(first));
#elif GATES == 3
            const float remembered = (RECALLED(2, other) + EXTRA(0)) * (s.linear_before_reset ? next[unit] : 1);
            const float candidate = tanh(CLIPPED(GIVEN(2) + remembered));
            next[unit] = candidate + sigmoid(CLIPPED(first)) * (now[unit] - candidate);
#else
            const float old = other[unit], enter = sigmoid(CLIPPED(first + EXTRA(0) * old));
            const float keep = sigmoid(CLIPPED(GIVEN(2) + RECALLED(2, now) + EXTRA(2) * old));
            const float kept = (s.input_forget ? 1 - enter : keep) * old;
            const float added = enter * tanh(CLIPPED(GIVEN(3) + RECALLED(3, now)));
            const float cell = bounded(kept + added, -s.memory_clip, s.memory_clip);
            next[unit] = sigmoid(CLIPPED(GIVEN(1) + RECALLED(1, now) + EXTRA(1) * cell)) * tanh(cell);
            other[unit] = time < length ? cell : old;
#endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH_UNIT {
            if (time < length) now[unit] = next[unit];
            y_store(time * y.strides[0] + entry * y.strides[1] + unit, time < length ? next[unit] : 0.0f);
        }
    }
    EACH_UNIT {
        y_hidden_store(STATE_AT(y_hidden), now[unit]);
        if (GATES == 4) y_cells_store(STATE_AT(y_cells), other[unit]);
    }
}
