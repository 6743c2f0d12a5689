// y = formula(v0, v1...) over strided views of one shape. With the empty formula it is every kind of copy.

typedef struct {
    Divisors counts;  // The shape, with the last axis counted in quads.
    int items, stored, loaded;  // The last two are the lengths of the output's rows and of the inputs'.
} Sizes;

INLINE int position(const Place x, const int *index) {
    int sum = 0;
    UNROLLED for (int axis = 0; axis < RANK; axis++) sum += index[axis] * x.strides[axis];
    return sum;
}

KERNEL(compute, GROUP) {
    int item = get_global_id(0), index[RANK];
    if (item >= s.items) return;
    UNROLLED for (int axis = RANK - 1; axis >= 0; axis--) index[axis] = peel(&item, s.counts.at[axis]);
    const int column = index[RANK - 1] *= 4;
#define READ(v) const int v##_at = position(v, index); const v##_type4 v##_quad = LOAD4(v, v##_at, s.loaded - column);
    EACH_OPERAND(READ)
    const int at = position(y, index);
    const y_type4 result = FORMULA4;
    STORE4(y, at, s.stored - column, result)
}
