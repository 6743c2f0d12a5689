"""What each operator means, one file per family. A family is imported when one of its operators is first asked for."""

from armnn_py.graph import OPERATORS

FAMILIES = {
    "aggregates": "CumSum CumProd ReduceL1 ReduceSumSquare ReduceL2 ReduceLogSum ReduceLogSumExp",
    "algebra": "Einsum Det",
    "arrangement": "Tile Trilu DepthToSpace SpaceToDepth",
    "attention": "Attention CachedAttention Rotary",
    "bits": "ViewBytes",
    "blocks": "BlockMatMul",
    "chain": "Chain",
    "containers": (
        "SequenceConstruct SequenceLength SequenceAt SequenceInsert SequenceErase ConcatFromSequence SplitToSequence "
        "Optional OptionalHasElement OptionalGetElement"
    ),
    "control": "If Loop",
    "convolution": "Conv ConvTranspose",
    "coupling": "PairwiseCoupling",
    "detection": "DetectionPostProcess SoftSuppression",
    "elementwise": (
        "Add Sub Mul Div Pow Max Min PRelu Neg Abs Sqrt Reciprocal Exp Log Erf Sin Cos Floor Ceil Round Relu "
        "LeakyRelu Clip Sigmoid Tanh Softplus HardSigmoid HardSwish Swish Gelu Equal Less LessOrEqual Greater "
        "GreaterOrEqual IsNaN And Or Xor Not Where Cast"
    ),
    "generators": "Range RandomUniform RandomNormal",
    "hybrid": "HybridMatMul HybridConv",
    "indexing": "GatherElements GatherND ScatterElements ScatterND TensorScatter OneHot ReverseSequence",
    "linear": "MatMul",
    "lookup": "Find",
    "maps": "ZipMap MapValues",
    "mathematics": (
        "Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Log1p Sign Mod RoundToPowerOfTwo BitwiseAnd BitwiseOr "
        "BitwiseXor BitwiseNot BitShift BitCast Elu Selu Celu Mish Softsign ThresholdedRelu"
    ),
    "movement": "Transpose Concat Split Slice Expand Pad Gather",
    "normalization": "Softmax LogSoftmax LayerNorm GroupNorm",
    "philox": "Philox",
    "pooling": "MaxPool AveragePool",
    "quantization": "Quantize Dequantize Reinterpret",
    "recurrent": "Recurrence LSTM GRU RNN",
    "reduction": "ReduceSum ReduceProd ReduceMax ReduceMin ReduceMean ArgMax ArgMin",
    "rescaling": "QuantizeLinear DequantizeLinear DynamicQuantize DynamicMatMul MatMulInteger ConvInteger ConvSums",
    "resize": "Resize",
    "sampling": "GridSample RoiAlign MaxRoiPool",
    "selection": "TopK Hardmax NonZero Compress Unique",
    "shapes": "Shape Identity Reshape Squeeze Unsqueeze Flatten",
    "signal": "DFT STFT MelWeightMatrix",
    "statistics": (
        "MeanVarianceNormalization BatchNormalization InstanceNormalization GroupNormalization LpNormalization LRN"
    ),
    "table_softmax": "TableSoftmax",
    "text": "ToString FromString StringConcat RegexFullMatch StringSplit Tokenize StringNormalizer TfIdfVectorizer",
    "trees": "TreeEnsemble",
    "vision": "LpPool MaxPoolIndices Col2Im NonMaxSuppression ImageDecoder",
    "warping": "AffineGrid DeformConv",
}

OPERATORS.built_in.update({name: f"{__name__}.{file}" for file, names in FAMILIES.items() for name in names.split()})
