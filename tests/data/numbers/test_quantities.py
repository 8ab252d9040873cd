"""The number reader. Each case lists its quantities as `spelling=value`, or just the spelling if that is the value."""

import re
from fractions import Fraction

import pytest

from esib_fast.data import find_quantities
from esib_fast.errors import InputError

DIGITS = [
    ("It costs $1,204,500.25 or €30.", "1,204,500.25=1204500.25 | 30"),
    ("Lengths 6, 7 and 8; also 2,5,11,200.", "6 | 7 | 8 | 2 | 5 | 11 | 200"),
    ("Ages 3,4 and 5, at the point (3,4).", "3 | 4 | 5 | 3 | 4"),
    ("Buy 2,5 kg for €3,20 at 0,125 a gram, 7,5% off", "2,5=2.5 | 3,20=3.2 | 0,125=0.125 | 7,5%=0.075"),
    ("Pay 1.234,56 or 1.234.567 or 1.234 euros", "1.234,56=1234.56 | 1.234.567=1234567 | 1.234"),
    ("Of 10 000 or 12\u202f500 or 4'500 people", "10 000=10000 | 12\u202f500=12500 | 4'500=4500"),
    ("In lane 10 200 cars wait", "10 | 200"),
    ("On team 10 200 pupils run", "10 | 200"),
    ("A loan of Rs1,00,000, or ₹12,34,567", "1,00,000=100000 | 12,34,567=1234567"),
    ("A loan of P25 ,000 at 9 % a year", "25 ,000=25000 | 9 %=0.09"),
    ("Add .25 l and $.70. It ends at 4.", ".25=0.25 | .70=0.7 | 4"),
    ("He ran 3 miles.5 more followed", "3 | 5"),
    ("Light does 3e8 m/s, dust is 1.5E-3 g, in 2eggs", "3e8=300000000 | 1.5E-3=0.0015 | 2"),
    ("From -7 to −2.5, then (–3) and -3/4", "-7 | −2.5=-2.5 | –3=-3 | -3/4"),
    ("Pages 10-12, 5 - 3, 8 -2, x-4, y -1, 20%-30%", "10 | 12 | 5 | 3 | 8 | 2 | 4 | 1 | 20%=0.2 | 30%=0.3"),
    ("A 5-day trip for under-12s, 3*-4", "5 | 12 | 3 | -4"),
    ("The balance is -$40, was $-15", "-$40=-40 | -15"),
    ("Between 5km -8km", "5 | 8"),
    ("- 5 apples", "5"),
    ("Use 2/3, (2/5), ( 1 / 8 ), 5/4 and ¾", "2/3 | (2/5)=2/5 | ( 1 / 8 )=1/8 | 5/4 | ¾=3/4"),
    ("Use 2 1/4, 2¼, 2 ¼, 2(1/4) and 2 1⁄4", "2 1/4=9/4 | 2¼=9/4 | 2 ¼=9/4 | 2(1/4)=9/4 | 2 1⁄4=9/4"),
    ("Take 3 (7/2) and 33 1/3% of it", "3 | (7/2)=7/2 | 33 1/3%=1/3"),
    ("On 12/25/2020 at 3:30, 1/0 or 1/2.5", "12 | 25 | 2020 | 3 | 30 | 1 | 0 | 1 | 2.5"),
    ("At 60km/h for 1h30, 5ft6in, 3x4, 25℃, 3rd", "60 | 1 | 30 | 5 | 6 | 3 | 4 | 25 | 3"),
    ("A box of 4x3x2 and 5 x2", "4 | 3 | 2 | 5 | 2"),
    ("An A4 sheet, H1N1, a PS5, 6m2, 7 cm3 and 8 m²", "6 | 7 | 8"),
    ("Work out 5² at 3‰ for USD20, room 012", "5 | ²=2 | 3‰=0.003 | 20 | 012=12"),
    ("１２．５％的３／４、３０", "１２．５％=0.125 | ３／４=3/4 | ３０=30"),
    ("占18%．750克，共5，300个", "18%=0.18 | 750 | 5 | 300"),
    ("气温是-5度，它的3倍-2，人数51-100", "-5 | 3 | 2 | 51 | 100"),
    ("含维生素C10毫克，MP3的价钱，2又1/2米，（3/5）", "10 | 2又1/2=5/2 | （3/5）=3/5"),
    ("用去2/5，再算912/19与8/64的商", "2/5 | 912 | 19 | 8 | 64"),
    ("共１，２００元", "１，２００=1200"),
    ("In 2019 1/2 used 1-1/2 cups, so 3-1/2 is wrong", "2019 | 1/2 | 1-1/2=3/2 | 3 | 1/2"),
    ("产值8600万元", "8600"),
]
ENGLISH = [
    ("Forty-two, ninety nine and ELEVEN", "Forty-two=42 | ninety nine=99 | ELEVEN=11"),
    ("one hundred sixty-two or a thousand and five", "one hundred sixty-two=162 | a thousand and five=1005"),
    ("two million three hundred thousand six", "two million three hundred thousand six=2300006"),
    ("fifteen hundred; one thousand, two hundred", "fifteen hundred=1500 | one thousand, two hundred=1200"),
    ("between two hundred and three hundred", "two hundred=200 | three hundred=300"),
    ("hundreds of dozens, five six", "five=5 | six=6"),
    ("twenty five-dollar bills", "twenty=20 | five=5"),
    (
        "1.5 million, 3 dozen, two dozen, half a dozen",
        "1.5 million=1500000 | 3 dozen=36 | two dozen=24 | half a dozen=6",
    ),
    ("three quarters of an hour, two-thirds, five eighths", "three quarters=3/4 | two-thirds=2/3 | five eighths=5/8"),
    ("three quarters and four dimes", "three=3 | four=4"),
    ("She has 7 quarters. How many quarters?", "7"),
    ("A third of it, a quarter, one half, half an hour", "A third=1/3 | a quarter=1/4 | one half=1/2 | half=1/2"),
    ("two and a half, 3 and a quarter", "two and a half=5/2 | 3 and a quarter=13/4"),
    ("a million and a half", "a million and a half=1500000"),
    ("one and three-fourths cups", "one and three-fourths=7/4"),
    ("Tom ate 5 and two-thirds of the rest", "5 | two-thirds=2/3"),
    ("three twenty-fifths and the twenty-fifth day", "three twenty-fifths=3/25 | twenty-fifth=25"),
    ("a third friend and two fifth graders came first", "third=3 | two=2 | fifth=5"),
    ("in the second half and the last quarter", ""),
    ("three point one four", "three point one four=3.14"),
    ("twice, doubled, triple, halved, once a week", "twice=2 | doubled=2 | triple=3 | halved=1/2 | once=1"),
    ("Once upon a time someone often sent the one to one another", ""),
    ("twenty percent, 5 per cent", "twenty percent=1/5 | 5 per cent=1/20"),
    ("negative five; it was minus 4; nine minus two", "negative five=-5 | minus 4=-4 | nine=9 | two=2"),
    ("a three-legged stool, zero left", "three=3 | zero=0"),
]
CHINESE = [
    ("有一百零五个，又来十二个，共两千三百四十人", "一百零五=105 | 十二=12 | 两千三百四十=2340"),
    ("一万五，三百二，十万零三，一亿二千万", "一万五=15000 | 三百二=320 | 十万零三=100003 | 一亿二千万=120000000"),
    ("一共加工零件，一样多，十分高兴，千万小心，百货商店", ""),
    ("六年级三班在第二天和星期五画三角形和四边形，张三去四川", ""),
    ("一个数的三倍是五，两地相距八千米，重五千克", "三=3 | 五=5 | 两=2 | 八=8 | 五=5"),
    ("用去三分之二，又用百分之二十五，是几分之几", "三分之二=2/3 | 百分之二十五=1/4"),
    ("百分之20，5分之2，二又四分之一", "百分之20=1/5 | 5分之2=2/5 | 二又四分之一=9/4"),
    ("长三点一四米，零点五吨，三点十五分", "三点一四=3.14 | 零点五=1/2 | 三=3 | 十五=15"),
    ("打八折或七五折，增产二成五", "八折=4/5 | 七五折=3/4 | 二成五=1/4"),
    ("用了一半，走了半小时，两个半小时，半径，上半年", "一半=1/2 | 半=1/2 | 两个半=5/2"),
    ("甲厂1万2千人，乙厂3万人，增加两成", "1万2千=12000 | 3万=30000 | 两成=0.2"),
    ("3万5千人，零下5度，胜3场负2场", "3万5千=35000 | 零下5=-5 | 3 | 2"),
    ("六一儿童节买了三四个，二〇〇八年", "二〇〇八=2008"),
    ("老三在五年二班画了一个半圆和一个半径", ""),
    ("每张三元，买了兩張", "三=3 | 兩=2"),
]


def expected(listing):
    pairs = (item.strip().partition("=") for item in listing.split("|") if item)
    return [(spelling, Fraction(value or spelling)) for spelling, _, value in pairs]


def found(text, words=True):
    return [(text[quantity.start : quantity.end], quantity.value) for quantity in find_quantities(text, words)]


@pytest.mark.parametrize(("text", "listing"), DIGITS + ENGLISH + CHINESE)
def test_spans_and_values(text, listing):
    assert found(text) == expected(listing)


@pytest.mark.parametrize(("text", "listing"), [case for case in DIGITS if not re.search("[\u4e00-\u9fff]", case[0])])
def test_digits_do_not_depend_on_the_words_setting(text, listing):
    assert found(text, words=False) == expected(listing)


def test_without_words_only_digits_are_read():
    assert found("twice 3 dozen, 20 percent", words=False) == expected("3 | 20")
    assert found("三百个的2/5和(1/4)", words=False) == expected("2 | 5 | (1/4)=1/4")


def test_values_are_exact_beyond_floats():
    assert found("123456789012345678901.000000001") == expected("123456789012345678901.000000001")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" * 10_001, "10,001 characters; the limit is 10,000"),
        ("1, " * 201, "201 numbers; the limit is 200"),
        ("9" * 5000, "5,000 digits; the limit is 1,000"),
        ("0." + "9" * 5000, "digits; the limit"),
        ("1/" + "9" * 5000, "digits; the limit"),
    ],
    ids=["length", "count", "integer", "decimal", "fraction"],
)
def test_limits(text, message):
    with pytest.raises(InputError, match=message):
        find_quantities(text)


def test_a_wrong_type_names_the_argument():
    with pytest.raises(TypeError, match="text must be a str, not bytes"):
        find_quantities(b"3 apples")
