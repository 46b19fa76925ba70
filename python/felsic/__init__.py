"""IBM Granite vision and language models on the CPU.

model = felsic.Model("ibm-granite/granite-vision-3.3-2b")
print(model.chat("What is the invoice total?", images=["page.png"]).text)
"""

from ._answer import Answer, Stream, ToolCall
from ._chat import Message, Prompt, message
from ._command import pull
from ._errors import (
    BadInputError,
    Error,
    FileError,
    NoMemoryError,
    NotFiniteError,
    TooLargeError,
    UnsupportedError,
)
from ._images import Image
from ._library import VERSION
from ._model import Info, Model
from ._options import BatchOptions, ChatOptions, ModelOptions, Sampling

__version__ = VERSION
__all__ = [
    "Answer",
    "BadInputError",
    "BatchOptions",
    "ChatOptions",
    "Error",
    "FileError",
    "Image",
    "Info",
    "Message",
    "Model",
    "ModelOptions",
    "NoMemoryError",
    "NotFiniteError",
    "Prompt",
    "Sampling",
    "Stream",
    "TooLargeError",
    "ToolCall",
    "UnsupportedError",
    "message",
    "pull",
]
