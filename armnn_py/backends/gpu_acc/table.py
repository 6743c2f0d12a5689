"""Which of GpuAcc's workloads runs an operator."""

from armnn_py.backends.gpu_acc.expressions import EXPRESSIONS
from armnn_py.backends.gpu_acc.workload import GpuWorkload
from armnn_py.backends.table import WorkloadTable, has_view

WORKLOADS = WorkloadTable[GpuWorkload](
    __package__,
    {
        "attention.Attention": ["Attention", "CachedAttention", "RotaryAttention"],
        "block_weights.BlockMatMul": ["BlockMatMul", "FusedBlockMatMul"],
        "convolution.Convolution": ["Conv", "ConvTranspose"],
        "elementwise.Elementwise": ["Chain", *EXPRESSIONS],
        "lines.Reduction": ["ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax", "ReduceMin", "ArgMax", "ArgMin"],
        "lines.Softmax": ["Softmax", "LogSoftmax"],
        "lines.LayerNorm": ["LayerNorm"],
        "lines.GroupNorm": ["GroupNorm"],
        "matrices.MatMul": ["MatMul"],
        "matrices.DynamicMatMul": ["DynamicMatMul"],
        "movement.Rearrangement": has_view,
        "movement.Pieces": ["Concat", "Split"],
        "movement.Gather": ["Gather"],
        "movement.Pad": ["Pad"],
        "movement.Resize": ["Resize"],
        "pooling.Pool": ["MaxPool", "AveragePool"],
        "recurrence.Recurrence": ["Recurrence"],
        "rotary.Rotary": ["Rotary"],
    },
)
