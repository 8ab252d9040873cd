"""Ways of writing a number that have look-alikes: each kind, and then what must not be read as it."""

from fractions import Fraction

import pytest

from esib_fast.data import find_quantities, make_problem, reread

CASES = """
Add point five litres to 3 | 1/2 3
It is point two five of 8, or point oh five | 1/4 8 1/20
Point seventy-five, nought point two, six point twelve | 3/4 1/5 6.12
This is point five percent of negative point one | 1/200 -1/10
It is 2 point 5 metres, and she won 1 point 3 times | 5/2 1 3
The rope measures point eight metres | 4/5
At that point five boys left; at a certain point two came | 5 2
A 3-point two handed shot from point four | 3 2 4

Of 12 450 people, 1 234 567 ants and 120 450 flies | 12450 1234567 120450
It cost 1 250,75 euros, $2 499.99 or -3 500 | 1250.75 2499.99 -3500
Each year 12 450 come, between 1 200 and 1 500 a week | 12450 1200 1500
A flight of 1 250 km is long | 1250
On day 3 150 came, on May 5 120, and in 2019 450 | 3 150 5 120 2019 450
Buy 3 500-gram bags, 2 250 ml bottles and 4 100 dollar bills | 3 500 2 250 4 100
Scores 85 100 92, then 95 120 135 and 150, then 7 20 300 | 85 100 92 95 120 135 150 7 20 300
At 3:30 200 left | 3 30 200
有 3 120 元 的 | 3 120
Add 8 240 , and = ? | 8 240
The scores are 120 130 140. Find the mean | 120 130 140
Take 25 from 4 105 s or from 6 200's | 25 4 105 6 200
Add 12 450 and 3 200 | 12450 3200
Round 12 450 to tens; in round 3 120 left | 12450 3 120
It has 123 456 789 cells | 123456789

She has $45k, €1.5K, £3m, $2.5M, $4B, $1.2bn and USD 7k | 45000 1500 3e6 2.5e6 4e9 1.2e9 7000
A loss of -$5k, $3 bn, $45 k a year, ₹45L or Rs 2 cr | -5000 3e9 45000 45e5 2e7
It has 10k followers, 2.5M views, 3m people and 20k€ | 10000 2.5e6 3e6 20000
He earns 60k a year and paid 5 grand for 2 grand pianos | 60000 5000 2
A 5k run at 300K, a 4K screen, 18k gold, 2k + 3, a 2M solution | 5 300 4 18 2 3 2
$5 M&Ms, $4/kg, $3 milk, 45km, 5m ropes, 2L, seat 4B | 5 4 3 45 5 2 4

An hour and a half at 4 km an hour | 3/2 4
Two days and a half, 3 miles and a quarter, one year and a half | 5/2 13/4 3/2
A cup and a half of rice, 2 inches and three quarters | 3/2 11/4
He ate a pizza and a half, and a dozen and a half eggs | 3/2 18
3 dimes and a quarter | 3
2 dollars and a quarter | 2 1/4
2 pears and a half of the melon; 4 miles and a half of the rest | 2 1/2 4 1/2
5 hours and a half hour; a cake and a half dozen eggs; a cake and a half melon | 5 1/2 6 1/2
8 pages and half the rest | 8 1/2

It is 5 and 1/2 feet, five and 1/2, 2 & 3/4 or 1 and ½ | 11/2 11/2 11/4 3/2
The sum of 5 and 1/2, between 2 and 3/4 | 5 1/2 2 3/4
Take 1/3 and 1/2, 5 and 7/2, 3 and 0.5, 4 and 50% | 1/3 1/2 5 7/2 3 1/2 4 1/2
Tom ate 5 and 1/2 of the rest, and drank 1 and 1/4 of a cup | 5 1/2 5/4
Take 30 and (2/5); there are 40 and 1/4 of them left; of 20 and 3/5 are boys | 30 2/5 40 1/4 20 3/5
Add 5 and 1/2. Compare 3 and 1/4. The numbers are 8 and 3/4. Add 6 and 1/3 and halve | 5 1/2 3 1/4 8 3/4 6 1/3 1/2
Add 5 and 1/2 cups. Multiply 2 and 1/2 by 4. The sum of 1 and 1/2 and 3 and 1/4 | 11/2 5/2 4 3/2 13/4

The small one holds 5, a new one 6 and her very old one 7 | 5 6 7
The wooden one costs 4 and Tom's red one 3 | 4 3
How many can one buy, one by one, with 9? | 9
One day Ann picks 6. One sunny morning, 7. One Saturday 8. One day at school 9 | 6 7 8 9
If one day they sold 4, and he ran 6 one day and 9 the next | 4 6 9
He gave the boy one apple and each girl one | 1 1
In one day she reads 5. One day has 24 hours. One year later | 1 5 1 24 1
One of the jars holds 4; of the cups one holds 2; the last one mile | 1 4 1 2 1
A new one-litre jar; how much can one truck carry | 1 1

45 lakh, 2 crores, 1.5 lakhs, three lacs, a lakh | 45e5 2e7 15e4 3e5 1e5
Two crore fifty lakh; 2 lakh 50 thousand; 3 lakh crore; Rs. 12,34,567 | 25e6 25e4 3e12 1234567
a fan costs rs1200 | 1200
Lakhs of people came |
He has 12,34,567 rupees | 1234567

6 degrees below zero, eight below zero, 5°C below 0 | -6 -8 -5
Twelve degrees Fahrenheit below zero, 4 degrees above zero | -12 4
It is 6 degrees below normal, 5 below 20, and falls below zero | 6 5 20 0

Tom&#39;s 4, Ann&#x27;s 5 &#8211; &amp;#39; & # 39 ; &#039; 6 | 4 5 6
&frac12; of 1&frac14;, &minus;3, &#36;45k, 12&nbsp;500, 20&#37; | 1/2 5/4 -3 45000 12500 1/5
Add 3_x000D_ and 4; R&D #39; Q&A; 5 | 3 4 39 5
Take $\\frac{3}{4}$ of 2\\frac12 and 20\\% of 1{,}500 | 3/4 5/2 1/5 1500

Груз весит 7,25 т, ein 0,75-Liter-Glas, και 3,5 κιλά | 7.25 0.75 3.5
۱۲٫۵ و ۴۰٪ و ٢٬٥٠٠ و ३,४०० และ ๑,๒๐๐ | 12.5 0.4 2500 3400 1200
Bunun %40 kadarı, ٪٥ و 8﹪, 3‱, a%20b | 0.4 0.05 0.08 0.0003 20
Of 7,45,120 and 1,02,30,400 and 3 , 000 , 500 | 745120 10230400 3000500
Of 4,\\!800, 2,&#8203;300, 6&shy;00 and 9,\u2060100 | 4800 2300 600 9100
the set { 2 , - 9 } , x = - 4 and ( - 1 ) , but 8 - 3 | 2 -9 -4 -1 8 3
It is 10^-3, 10^{4}, 10⁻², 2.5 × 10^6 or 3x10^-2; 2^5 | 1e-3 1e4 1e-2 2.5e6 3e-2 2 5
Of 12 cm^3, 9 m/s^2 and 7 ft ^ 2; x^2 and 4m^2 + 1 | 12 9 7 2 4 2 1
उसके पास 6 गाय थी.4 और आईं | 6 4
その5分の2と2割5分と4割引、6割る3 | 2/5 1/4 2/5 6 3
占百万分之五，千万分之一，亿分之三 | 5e-6 1e-7 3e-8
2,5 млн и 40 тыс. руб, 3 Millionen, 7 millones, 4 लाख और 6 हज़ार | 25e5 4e4 3e6 7e6 4e5 6e3
Иван купил 6,7 и 9 яблок, % 30 на 2 inches^2 | 6 7 9 0.3 2
3 dozens, 10**-2 and {5, - 8} at $ 4 , 500 | 36 0.01 5 -8 4500
Tim has six quarters. How many quarters are left? | 6

1e100, 2.5E+120, 3e-200 | 1e100 2.5e120 3e-200

一支三块五，一斤两块八，一本12块5，一把一块二 | 7/2 14/5 25/2 6/5
三块五毛，三块五毛二，四元六角，十块零五分，两块半 | 7/2 3.52 4.6 10.05 5/2
三块五一斤，两块八的，身高一米七五，1米8 | 7/2 14/5 7/4 9/5
三块五花肉，两块三角板，一块5米长的布，5元3本 | 3 2 5 5 3
两块八十平方米的地，一块2.5米的布，一块31钱的金条 | 2 80 5/2 31
叁仟元，贰佰伍拾元，壹万零捌拾圆整，伍元，拾贰万，陆元伍角 | 3000 250 10080 5 120000 13/2
队伍分成3组，陆续收拾，大陆上拾到4个，队伍拾到5个 | 3 4 5
"""


@pytest.mark.parametrize("case", [line for line in CASES.splitlines() if line])
def test_values(case):
    text, _, values = case.partition("|")
    assert [quantity.value for quantity in find_quantities(text)] == list(map(Fraction, values.split()))


@pytest.mark.parametrize(
    ("text", "spellings"),
    [
        ("Tom&#39;s 1&frac12; pies &amp; 4", ["1&frac12;", "4"]),
        (r"a \frac{3}{4} b", [r"\frac{3}{4}"]),
        ("$45k in an hour and a half", ["45k", "an hour and a half"]),
        ("at 6 degrees below zero now", ["6 degrees below zero"]),
        ("付叁仟元和三块五", ["叁仟", "三块五"]),
    ],
)
def test_spans(text, spellings):
    assert [text[quantity.start : quantity.end] for quantity in find_quantities(text)] == spellings


def test_digits_alone_need_no_words():
    assert make_problem("Tom&#39;s $45k, 12 450 and 1e100", words=False).values == (45000, 12450, 10**100)


def test_an_exponent_counts_towards_the_digits():
    assert "digits; the limit is 1,000" in make_problem("Take 1e999999999 of it").text_error


def test_files_that_point_at_their_numbers_keep_the_published_reading(read):
    [problem] = read("Question,Numbers,Equation\nOne day it packs number0 .,7,number0")
    assert problem.values == (1, 7)
    assert reread(problem, words=True) == problem
    assert make_problem(problem.text).values == (7,)
