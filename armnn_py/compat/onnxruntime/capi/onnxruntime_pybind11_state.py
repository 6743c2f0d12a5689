"""ONNX Runtime's exceptions, as other names for the errors that we raise in the same cases."""

from armnn_py import errors

Fail = errors.ArmnnError
NoSuchFile = InvalidProtobuf = errors.ParseError
InvalidGraph = errors.GraphError
NotImplemented = errors.UnsupportedError
InvalidArgument = errors.InputError
EPFail = errors.BackendError
RuntimeException = errors.RunError
