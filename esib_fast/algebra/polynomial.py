"""Polynomials in one variable: exact coefficients, lowest degree first, no trailing zero. Zero is the empty list."""

from fractions import Fraction
from itertools import zip_longest

from esib_fast.algebra.precision import bounded

Polynomial = list[Fraction]

_ZERO = Fraction(0)


def trim(coefficients: list[Fraction]) -> Polynomial:
    while coefficients and not coefficients[-1]:
        coefficients.pop()
    return [bounded(coefficient) for coefficient in coefficients]


def add(left: Polynomial, right: Polynomial) -> Polynomial:
    return trim([a + b for a, b in zip_longest(left, right, fillvalue=_ZERO)])


def subtract(left: Polynomial, right: Polynomial) -> Polynomial:
    return trim([a - b for a, b in zip_longest(left, right, fillvalue=_ZERO)])


def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    if left == [1] or right == [1]:
        return right if left == [1] else left
    product = [_ZERO] * (len(left) + len(right))
    for i, a in enumerate(left):
        for j, b in enumerate(right):
            product[i + j] += a * b
    return trim(product)


def divide(dividend: Polynomial, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
    """Quotient and remainder."""
    quotient, remainder = [], list(dividend)
    while len(remainder) >= len(divisor):
        factor = bounded(remainder.pop() / divisor[-1])
        quotient.append(factor)
        for index, coefficient in enumerate(divisor[:-1], len(remainder) + 1 - len(divisor)):
            remainder[index] -= factor * coefficient
    return quotient[::-1], trim(remainder)


def gcd(left: Polynomial, right: Polynomial) -> Polynomial:
    """The monic greatest common divisor, whose roots are those that both share."""
    while right:
        left, right = right, divide(left, right)[1]
    return [coefficient / left[-1] for coefficient in left]


def derivative(polynomial: Polynomial) -> Polynomial:
    return [degree * coefficient for degree, coefficient in enumerate(polynomial)][1:]
