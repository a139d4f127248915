from om2.ort._binding import IOBinding
from om2.ort._session import InferenceSession
from om2.ort._value import OrtValue

Session = InferenceSession

__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
