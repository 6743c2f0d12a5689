"""Which of CpuAcc's workloads runs a layer. Each class states what it refuses beside the code that runs the rest."""

from armnn_py.backends.cpu_acc.kernels import Kernels
from armnn_py.backends.cpu_acc.workload import MAX_RANK, AccWorkload
from armnn_py.backends.table import WorkloadTable, has_view
from armnn_py.graph import Layer, operator_named
from armnn_py.graph.quantized import is_quantized
from armnn_py.graph.rewriting import is_eager

FLOAT_OPS = (
    "Add", "Sub", "Mul", "Div", "Max", "Min", "Pow", "PRelu", "Neg", "Abs", "Sqrt", "Reciprocal", "Exp", "Log", "Erf",
    "Sin", "Cos", "Floor", "Ceil", "Round", "Relu", "LeakyRelu", "Clip", "Sigmoid", "Tanh", "Softplus", "HardSigmoid",
    "HardSwish", "Swish", "Gelu", "Atan", "Asin", "Acos",
)  # fmt: skip
ARITHMETIC = ("Add", "Sub", "Mul", "Max", "Min", "Div", "Neg", "Abs")
BITWISE = ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot", "BitShift")
_LOGIC = ("Where", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "IsNaN", "And", "Or", "Xor", "Not")

WORKLOADS = WorkloadTable[AccWorkload](
    __package__,
    {
        "attention.Attention": ["Attention", "CachedAttention"],
        "attention.Rotary": ["Rotary"],
        "bands.Bands": ["ConvChain"],
        "blocks.IntegerBlockMatMul": ["BlockMatMul"],
        "blocks.BlockMatMul": ["BlockMatMul"],
        "rounded_products.RoundedProduct": ["MatMul", "Conv"],
        "matrix_floats.MatrixProduct": ["MatMul", "Conv"],
        "computed_products.ComputedMatMul": ["MatMul"],
        "products.MatMul": ["MatMul"],
        "convolution.Winograd": ["Conv"],
        "line_convolution.LineWinograd": ["Conv"],
        "convolution.Depthwise": ["Conv"],
        "convolution.Convolution": ["Conv"],
        "convolution.Upsampling": ["ConvTranspose"],
        "convolution.TransposedConvolution": ["ConvTranspose"],
        "detection.TopK": ["TopK"],
        "detection.NonMaxSuppression": ["NonMaxSuppression"],
        "detection.DetectionPostProcess": ["DetectionPostProcess"],
        "detection.SoftSuppression": ["SoftSuppression"],
        "elementwise.IntegerClip": ["Clip", "Relu"],
        "elementwise.Typed": ["Cast", "Mod", "Sign", *_LOGIC, *ARITHMETIC, *BITWISE],
        "elementwise.Elementwise": [*FLOAT_OPS, "Chain"],
        "elementwise.Range": ["Range"],
        "enlarging.EnlargingChain": ["EnlargingChain"],
        "folding.Fold": ["Col2Im"],
        "fourier.Fourier": ["DFT"],
        "indexing.GatherElements": ["GatherElements"],
        "indexing.Scatter": ["ScatterND", "ScatterElements"],
        "indexing.TensorScatter": ["TensorScatter"],
        "indexing.ReverseSequence": ["ReverseSequence"],
        "indexing.Trilu": ["Trilu"],
        "indexing.NonZero": ["NonZero"],
        "integer_elementwise.DynamicQuantize": ["DynamicQuantize"],
        "integer_products.ConvolutionSums": ["ConvSums"],
        "movement.View": has_view,
        "movement.Pieces": ["Concat", "Split"],
        "movement.ViewBytes": ["ViewBytes"],
        "movement.EvenGather": ["Gather"],
        "movement.Gather": ["Gather"],
        "movement.GatherND": ["GatherND"],
        "movement.Pad": ["Pad"],
        "pooling.Pool": ["MaxPool", "AveragePool"],
        "recurrence.Recurrence": ["Recurrence"],
        "reductions.TypedReduce": ["ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"],
        "reductions.Reduce": ["ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceMean"],
        "reductions.RunningTotal": ["CumSum", "CumProd"],
        "reductions.Softmax": ["Softmax", "LogSoftmax"],
        "reductions.LayerNorm": ["LayerNorm"],
        "reductions.GroupNorm": ["GroupNorm"],
        "reductions.Position": ["ArgMax", "ArgMin"],
        "resampling.ByteResize": ["Resize"],
        "resampling.Resize": ["Resize"],
        "sampling.GridSample": ["GridSample"],
        "sampling.RoiAlign": ["RoiAlign"],
        "trees.TreeEnsemble": ["TreeEnsemble"],
    },
)

QUANTIZED_WORKLOADS = WorkloadTable[AccWorkload](
    __package__,
    {
        "detection.TopK": ["TopK"],
        "integer_elementwise.LookUp": [*FLOAT_OPS, "Quantize"],
        "integer_elementwise.Conversion": ["Quantize", "Dequantize"],
        "integer_elementwise.IntegerArithmetic": ["Add", "Sub", "Mul", "Div", "Max", "Min"],
        "integer_rows.RowProduct": ["MatMul", "Conv"],
        "integer_rows.PixelDepthwise": ["Conv"],
        "integer_rows.HybridRowProduct": ["HybridMatMul"],
        "integer_products.IntegerMatMul": ["MatMul"],
        "integer_columns.ColumnDepthwise": ["Conv"],
        "integer_products.IntegerDepthwise": ["Conv"],
        "integer_products.IntegerConvolution": ["Conv"],
        "integer_products.DynamicMatMul": ["DynamicMatMul"],
        "integer_products.HybridMatMul": ["HybridMatMul"],
        "integer_products.HybridConvolution": ["HybridConv"],
        "pooling.IntegerPool": ["MaxPool", "AveragePool"],
        "pooling.IntegerMean": ["ReduceMean"],
        "reductions.Position": ["ArgMax", "ArgMin"],
        "resampling.QuantizedResize": ["Resize"],
    },
)


def choose(layer: Layer, kernels: Kernels | None = None) -> type[AccWorkload] | str:
    """The workload for a layer, or why the most general one refuses it.

    Without `kernels`, only the workloads that every instruction set has are asked.
    """
    if is_eager(layer) and not operator_named(layer.op).eager:
        return "strings, sequences and optionals are not implemented"
    if any((tensor.info.rank or 0) > MAX_RANK for tensor in layer.outputs):
        return f"tensors of more than {MAX_RANK} axes are not implemented"
    table = QUANTIZED_WORKLOADS if is_quantized(layer) else WORKLOADS
    if table is QUANTIZED_WORKLOADS and not table.candidates(layer.op):
        return f"quantised {layer.op} is not implemented"

    def refusal(workload: type[AccWorkload]) -> str | None:
        if workload.needs and not (kernels and kernels.has(workload.needs)):
            return f"the instruction set has no {workload.needs}"
        return workload.refusal(layer)

    return table.choose(layer.op, refusal)
