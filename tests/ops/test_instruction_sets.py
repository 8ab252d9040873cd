"""The extension must start on a processor without AVX."""

import platform
import re

import pytest
from toolchain import output_of, tool

from esib_fast.runtime.extension import native


@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="is about x86-64 Linux")
def test_avx_appears_only_in_the_kernels_that_are_chosen_for_it():
    listing = output_of(tool("objdump"), "--disassemble", "--demangle", "--no-show-raw-insn", native.__file__)
    functions = re.findall(r"^\w+ <(.+)>:\n((?:.+\n)+)", listing, re.MULTILINE)
    widths = {
        name: 16 if re.search(r"%zmm|%k[0-7]", code) else 8
        for name, code in functions
        if re.search(r":\tv\w+ .*%[xyz]mm", code)
    }
    assert set(widths.values()) == {8, 16}
    # An old objdump leaves some of clang's names mangled.
    allowed = {8: r"(Simd|run_with)(<|ILi)(8|16)[>E]", 16: r"(Simd|run_with)(<|ILi)16[>E]"}
    assert [name for name, width in widths.items() if not re.search(allowed[width], name)] == []
