"""Four layers of a network, each a matrix product and a Triton kernel, for the tutorial."""

import torch
import triton
import triton.language as tl

ROWS, COLUMNS, BLOCK = 16384, 1024, 1024


@triton.jit
def bias_relu(x: tl.tensor, bias: tl.tensor, rows: int, columns: int, block: tl.constexpr) -> None:
    index = tl.program_id(0) * block + tl.arange(0, block)
    row, column = index % rows, index // rows
    place = x + row * columns + column
    tl.store(place, tl.maximum(tl.load(place) + tl.load(bias + column), 0))


def main() -> None:
    torch.manual_seed(0)
    x = torch.randn(ROWS, COLUMNS, dtype=torch.bfloat16, device="cuda")
    weight, bias = x[:COLUMNS] / 24, x[0].clone()
    for _ in range(4):
        x = x @ weight
        bias_relu[(x.numel() // BLOCK,)](x, bias, ROWS, COLUMNS, BLOCK)
    print("result", x.sum(dtype=torch.float32).item())


main()
