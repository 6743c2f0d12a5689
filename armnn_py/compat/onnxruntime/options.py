"""ONNX Runtime's settings. Most tune its insides, and are accepted without effect."""

import enum
from dataclasses import dataclass, field


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass
class _Options:
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    _entries: dict[str, str] = field(default_factory=dict)

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"The options have no entry {key!r}.")
        return self._entries[key]


@dataclass
class SessionOptions(_Options):
    """`intra_op_num_threads` acts. The two that ask for a file give a warning, since none is written."""

    intra_op_num_threads: int = 0
    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    add_session_config_entry, get_session_config_entry = _Options._add_entry, _Options._entry

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Each set of input shapes gets a plan of its own anyway."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name


@dataclass
class RunOptions(_Options):
    """While `terminate` is set, no run starts."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry, get_run_config_entry = _Options._add_entry, _Options._entry
