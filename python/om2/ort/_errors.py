"""ONNX Runtime's exceptions, and which of them stands for each of om2's."""

import om2


class Fail(Exception):
    status = "1 : FAIL"


class InvalidArgument(Exception):
    status = "2 : INVALID_ARGUMENT"


class NoSuchFile(Exception):
    status = "3 : NO_SUCHFILE"


class RuntimeException(Exception):
    status = "6 : RUNTIME_EXCEPTION"


class InvalidProtobuf(Exception):
    status = "7 : INVALID_PROTOBUF"


class InvalidGraph(Exception):
    status = "10 : INVALID_GRAPH"


class NotImplemented(Exception):
    status = "9 : NOT_IMPLEMENTED"


class NoModel(Exception):
    """Never raised, like the three below; programs name them in `except` clauses."""


class EngineError(Exception):
    pass


class ModelLoaded(Exception):
    pass


class EPFail(Exception):
    pass


_COUNTERPARTS: dict[type[om2.Error], type[Exception]] = {
    om2.ArgumentError: InvalidArgument,
    om2.RunError: InvalidArgument,
    om2.FileError: NoSuchFile,
    om2.ModelError: InvalidGraph,
    om2.UnsupportedError: NotImplemented,
    om2.NeedsSpecialisation: NotImplemented,
    om2.OutOfMemoryError: RuntimeException,
}


def failure(kind: type[Exception], text: object) -> Exception:
    """With the prefix that ONNX Runtime's messages have, which programs look for."""
    return kind(f"[ONNXRuntimeError] : {vars(kind)['status']} : {text}")


def translated(error: om2.Error) -> Exception:
    if isinstance(error, om2.CancelledError):
        return failure(Fail, "Exiting due to terminate flag being set to true.")
    return failure(_COUNTERPARTS.get(type(error), Fail), error)
