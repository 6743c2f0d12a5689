THREAD_LIMIT: int

class ThreadPool:
    threads: int
    def __init__(self, threads: int) -> None: ...
