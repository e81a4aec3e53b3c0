"""What a run takes as an argument: a whole value, or a stream of bytes or of batches."""

from typing import TypeAlias

from snesl_runtime.columns import Column
from snesl_runtime.streamed.batches import BatchStream
from snesl_runtime.streamed.readings import ByteStream

Argument: TypeAlias = Column | ByteStream | BatchStream
