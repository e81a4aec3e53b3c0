"""Runs many small programs from one native build, on either back end."""

from dataclasses import dataclass

from snesl import codegen_cpu, frontend, pipeline
from snesl.source import Source
from snesl_runtime import layout, pieces
from snesl_runtime.buffering import settled
from snesl_runtime.devices import cpu
from snesl_runtime.plan import Plan
from snesl_runtime.running.run import Run
from snesl_runtime.streamed.readings import ByteStream
from snesl_runtime.views.items import to_column
from tests import effort
from tests.compiled.fences import fenced
from tests.cuda.emulation import load_emulated

UNOPTIMISED = ("-O0", "-Dalways_inline=")
# For tests that need no optimiser. A kernel then builds in under half the time.
QUICKEST = effort.amount(UNOPTIMISED, ())


@dataclass(frozen=True)
class Compiled:
    plan: Plan
    kernels: tuple
    parameters: tuple

    def start(self, module, args=(), chunk=None, streamed=True, memory=None):
        """An argument is a Python value or a `ByteStream`."""
        pairs = zip(args, self.parameters, strict=True)
        bound = [x if isinstance(x, ByteStream) else to_column(x, p.type, p.name) for x, p in pairs]
        bound = [fenced(x) for x in bound]
        return Run(settled(self.plan, bound, streamed), module, bound, chunk, memory)

    def run(self, module, args=(), chunk=None, streamed=False, as_text=True):
        """The result as Python values, collected whole or put together from its events."""
        type_ = self.plan.result_type
        with self.start(module, args, chunk, streamed) as run:
            if streamed:
                (column,) = [pieces.whole(x, type_) for x in pieces.top_level(run.events())]
            else:
                column = run.collect()
        return layout.to_python(column, type_, as_text=as_text)[0]


def lowered(program, entry):
    code = pipeline.lower(program, [entry])
    return Compiled(code.plans[entry], code.kernels, program.functions[entry].parameters)


def expression(expr, defs=""):
    program = frontend.check_expression(Source("expr", expr), Source("defs", defs))
    return lowered(program, frontend.EXPRESSION)


def main_of(text):
    return lowered(frontend.check_source(Source("program", text)), "main")


def kernels_of(programs):
    return list({kernel.name: kernel for each in programs for kernel in each.kernels}.values())


def on_cpu(programs, tiny_tiles=False, threads=None, optimised=True, flags=()):
    text = codegen_cpu.render(kernels_of(programs), tiny_tiles)
    code = codegen_cpu.build(text, flags if optimised else QUICKEST)
    return cpu.open_device(threads).load(code)


def on_cuda(programs, tiny_tiles=False, checked=False):
    return load_emulated(kernels_of(programs), tiny_tiles=tiny_tiles, checked=checked)
