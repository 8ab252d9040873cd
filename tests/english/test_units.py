import random
import subprocess
import sys
from fractions import Fraction

import pytest

from esib_fast.algebra import bind_slots, parse_equations, solve_equations, to_infix
from esib_fast.data import make_problem
from esib_fast.english.generated import generated_problems
from esib_fast.english.units.check import with_units
from esib_fast.english.units.table import UNITS, is_exact, size
from esib_fast.prediction import Prediction

MONEY = "A pen costs 85p and a book costs £2.40. How much do they cost together?"
BOTTLES = "Four bottles hold 750 ml each. How many litres is that?"
RUPEES = "A pen costs 8 rupees 50 paise. What do 3 pens cost?"
FILM = "A film lasts 2 h 30 min. How many minutes do 3 such films last?"
COINS = "Tom has 3 quarters and 2 dimes."
TRAIN = "A train leaves at 9:30 and arrives at 11:15. How many minutes does the trip take?"


def check(text, equations):
    problem = make_problem(text)
    given = Prediction(bind_slots(parse_equations(equations), problem.values), 0.0)
    ((found,),) = with_units(problem, [[given]])
    return problem, given, found


CONVERTED = [
    (MONEY, "85+2.4", "x = 85 / 100 + 2.4"),
    ("A pen costs 85p and a book costs £2.40. How many pence is that in all?", "85+2.4", "x = 85 + 2.4 * 100"),
    ("Sam has 5 pounds and spends 60 pence. How much is left?", "5-60", "x = 5 - 60 / 100"),
    ("Ann buys a sweet for 35 cents and pays with a dollar. What is her change in cents?", "1-35", "x = 1 * 100 - 35"),
    (BOTTLES, "4*750", "x = 4 * 750 / 1000"),
    ("A jug holds 2 litres. How many 250 ml glasses does it fill?", "2/250", "x = 2 * 1000 / 250"),
    ("A jug holds 2 litres and a cup holds 250 ml. How many cups does it fill?", "2/250", "x = 2 * 1000 / 250"),
    (RUPEES, "(8+50)*3", "x = (8 + 50 / 100) * 3"),
    (RUPEES, "8*3", "x = (8 + 50 / 100) * 3"),
    (FILM, "(2+30)*3", "x = (2 * 60 + 30) * 3"),
    (FILM, "2*60*3", "x = (2 + 30 / 60) * 60 * 3"),
    ("A board is 5 ft 3 in long. How long is it in inches?", "5+3", "x = 5 * 12 + 3"),
    (f"{COINS} How many cents does he have?", "3+2", "x = 3 * 25 + 2 * 10"),
    (f"{COINS} How much money does he have?", "3+2", "x = 3 * 0.25 + 2 * 0.1"),
    ("Ann has 8 quarters. A sweet costs 50 cents. How many sweets can she buy?", "8/50", "x = 8 * 25 / 50"),
    ("A car goes at 60 km/h. How far does it go in 45 minutes?", "60*45", "x = 60 * (45 / 60)"),
    ("A car goes at 40 mph for 90 minutes. How many miles does it cover?", "40*90", "x = 40 * (90 / 60)"),
    ("Cheese costs £8 per kg. What do 250 g cost?", "8*250", "x = 8 * (250 / 1000)"),
    ("Jo reads 20 pages a day. How many pages does she read in 3 weeks?", "20*3", "x = 20 * (3 * 7)"),
    ("Jo swims 40 minutes a day. How many hours does she swim in 3 weeks?", "40*3", "x = 40 * (3 * 7) / 60"),
    ("Each day Jo runs for 30 minutes. How many hours does she run in 4 days?", "30*4", "x = 30 * 4 / 60"),
    ("Jo cycles 18 km in 2 hours. What is her speed in metres per minute?", "18/2", "x = 18 / (2 * 60) * 1000"),
    ("A rug is 2 m long and 80 cm wide. What is its area in square metres?", "2*80", "x = 2 * (80 / 100)"),
    ("A tank is 50 cm by 40 cm by 30 cm. How many litres does it hold?", "50*40*30", "x = 50 * 40 * 30 / 1000"),
    ("Convert 3 km to metres.", "3", "x = 3 * 1000"),
    ("Jo walks for half an hour and runs for 10 minutes. How long is she out?", "0.5+10", "x = 0.5 * 60 + 10"),
    ("A jug holds 2 litres. How many 300 ml glasses does it fill?", "floor(2/300)", "x = floor(2 * 1000 / 300)"),
    ("A 2 m rope is cut into 30 cm pieces. How many cm are left?", "2 mod 30", "x = 2 * 100 mod 30"),
    ("A pen and a 85p ruler cost £2.40. How many pence is the pen?", "x+85=2.4", "x + 85 = 2.4 * 100"),
    (TRAIN, "11-9", "x = 11 * 60 + 15 - (9 * 60 + 30)"),
    ("A show runs from 1:30 pm to 4:30 pm. How many minutes does it last?", "4-1", "x = (4 - 1) * 60"),
    ("Ropes are 3 m 20 cm and 5 m 20 cm. How many cm is that?", "3+5", "x = 3 * 100 + 20 + (5 * 100 + 20)"),
    ("Pens cost 8 rupees and 50 paise each. What do 3 cost?", "8*3", "x = (8 + 50 / 100) * 3"),
    ("Of a rope of 5 m, 40 cm is cut off. How many cm are left?", "5-40", "x = 5 * 100 - 40"),
    ("Give your answer in grams. Jo has 1.2 kg and 350 g. What is the mass?", "1.2+350", "x = 1.2 * 1000 + 350"),
    ("Cheese costs 8 pounds per kg. What do 250 g cost?", "8*250", "x = 8 * (250 / 1000)"),
    ("Thabo has 5 rand and 50 cents. How many cents is that?", "5+50", "x = 5 * 100 + 50"),
]


@pytest.mark.parametrize(("text", "written", "converted"), CONVERTED)
def test_mixed_units_are_converted_and_then_left_alone(text, written, converted):
    problem, _, found = check(text, written)
    assert ("; ".join(to_infix(one, problem.values) for one in found.equations), found.doubt) == (converted, None)
    assert with_units(problem, [[found]])[0][0] is found


RIGHT = [
    (MONEY, "85+2.4*100"),
    (MONEY, "85*0.01+2.4"),
    (BOTTLES, "4*(750/1000)"),
    ("There are 1000 ml in a litre. Four bottles hold 750 ml each. How many litres is that?", "4*750/1000"),
    ("1 mile is about 1.6 km. How many km are 5 miles?", "5*1.6"),
    ("How many seconds are there in 2 hours?", "2*60*60"),
    ("Each of 12 ribbons is 3 feet long. How many inches is that?", "12*3*12"),
    ("A talk lasts 1 hour 20 minutes. How many minutes is that?", "60+20"),
    (FILM, "2*60*3+30*3"),
    (f"{COINS} How many coins does he have?", "3+2"),
    (f"{COINS} How many more quarters than dimes does he have?", "3-2"),
    (f"{COINS} How much money does he have?", "3*0.25+2*0.1"),
    ("Ben worked 3 hours for 6 days. How many hours did he work?", "3*6"),
    ("Ben works 8 hours a day, 5 days a week, for $9 an hour. What does he earn in 2 weeks?", "8*5*9*2"),
    ("Ben works 8 hours a day from Monday to Friday. How many hours does he work in 2 weeks?", "8*5*2"),
    ("Ben works 40 hours in 5 days. What is the average?", "40/5"),
    ("A cat sleeps 15 hours a day and a dog 12. How many hours does the dog sleep in 5 days?", "12*5"),
    ("Ben saves $5 a week. How much does he save in 2 years?", "5*52*2"),
    ("One euro is 1.2 dollars. How many dollars are 30 euros?", "30*1.2"),
    ("A 2 m pole stands 300 km away. How many metres long are 4 such poles?", "2*4"),
    ("Une corde mesure 2 m et une autre 30 cm. Quelle est leur longueur totale ?", "2+30"),
    (TRAIN, "11*60+15-(9*60+30)"),
    ("At 9:30 Ann has 12 figs, and she eats 5. How many are left?", "12-5"),
    ("A play starts at 3 pm and lasts 2 hours. At what time does it end?", "3+2"),
    ("The ratio of red to blue is 2:15. There are 4 red. How many are blue?", "4/2*15"),
    ("The result was 12:10 when time ran out. How many goals were scored?", "12+10"),
    ("A song is 3:45 long. How many seconds is that?", "3*60+45"),
    ("At 9:30 Ann has 9 figs, and she eats 5. How many are left?", "9-5"),
    ("A lesson runs from 9:15 to 9:55. How many minutes long is it?", "55-15"),
    ("A show runs from 1:30 pm to 4:30 pm. How many hours does it last?", "4-1"),
    ("A shop opens at 9:30 am and shuts at 5:30 pm. How many hours is it open?", "12-9+5"),
    ("A show runs from 2:00 pm to 2:30 pm. How many hours do 4 shows last?", "30*4/60"),
    ("Ann sleeps from 9 pm to 6 am. How many hours is that?", "3+6"),
    ("One rope is 3 m 20 cm and another 5 m 20 cm. How many metres longer is the second?", "5-3"),
    ("One rope is 3 m 20 cm and another 3 m 70 cm. How many cm longer is the second?", "70-20"),
    ("A bottle holds 2 litres and 300 ml is poured out. How many ml are left?", "2*1000-300"),
    ("Ben works 5 days, 8 hours a day. How many hours does he work?", "5*8"),
    ("A cake takes 7 cups of flour and 2 teaspoons of salt. How many more cups than teaspoons is that?", "7-2"),
    ("A car goes 300 miles on 10 gallons. What is its mileage?", "300/10"),
    ("A flight took 415 minutes. Express this in hours and minutes.", "x = floor(415/60); y = 415 mod 60"),
    ("How many weeks and days are there in 200 days?", "x = floor(200/7); y = 200 mod 7"),
]


@pytest.mark.parametrize(("text", "written"), RIGHT)
def test_what_can_be_read_as_right_is_left_alone(text, written):
    _, given, found = check(text, written)
    assert found is given


DOUBTED = [
    (BOTTLES, "4*750/100", "the units are mixed: 750 ml and litres"),
    (BOTTLES, "4+750", "the units are mixed: 750 ml and litres"),
    ("Each of 12 ribbons is 3 feet long. How many inches is that?", "12*3", "the units are mixed: 3 feet and inches"),
    ("Jo walks 2 miles and then 3 km. How far does she walk?", "2+3", "the units are mixed: 2 miles and 3 km"),
    ("Jo has £5 and $3. How much money does she have?", "5+3", "the units are mixed: £5 and $3"),
    ("A trip takes 2 months and 9 days. How many days is that?", "2+9", "the units are mixed: 2 months and 9 days"),
    (
        "Jo cuts 65 cm from 4 m. How many cm are left?",
        "65-4",
        "the units are mixed, and converted they give a negative amount",
    ),
    ("A game takes 20 min. How many games fit into 4 h?", "20*4", "the units are mixed: 20 min and 4 h"),
    (RUPEES, "8+50*3", "'8 rupees 50 paise' is one amount, but is not used as one"),
    (
        "A rope of 3 m and 50 cm is cut in 5. How long is each piece?",
        "3/5",
        "'3 m and 50 cm' is one amount, but is not used as one",
    ),
    (
        "Jo runs 3 miles a day, and for 4 weeks adds 2 miles a day each week. How far does she then run a day?",
        "3+4*2",
        "the units are mixed: 4 weeks and days",
    ),
    ("Ben earns $90 a day. What does he earn in 2 weeks?", "90*2", "the units are mixed: 2 weeks and days"),
    ("Jo reads 20 pages an hour. How many does she read in 3 days?", "20*3", "the units are mixed: 3 days and hours"),
    (
        "A hare runs 30 mph and a fox 20 mph. If one mile per hour is about 1.5 feet per second, "
        "how many seconds does the hare need to gain 150 feet?",
        "150/((30-20)*1.5)",
        "the units are mixed: seconds and hours",
    ),
]


@pytest.mark.parametrize(("text", "written", "doubt"), DOUBTED)
def test_what_cannot_be_converted_for_certain_is_doubted(text, written, doubt):
    _, given, found = check(text, written)
    assert (found.equations, found.doubt) == (given.equations, doubt)


CLOCKS = [
    ("A film starts at 3:45 and lasts 20 minutes. At what time does it end?", "3+45"),
    ("A film starts at 3:45 and lasts 20 minutes. At what time does it end?", "3+45+20"),
    ("A film starts at 3:45 pm and lasts 20 minutes. When does it end?", "45+20"),
    ("A film starts at 3.45 p.m. and lasts 20 minutes. When does it end?", "3.45+20"),
    ("A shop opens at 10:30 am and shuts at 2:15 pm. How many hours is it open?", "10-2"),
    (TRAIN, "11+15-9+30"),
    (TRAIN, "9+30"),
    ("The bus leaves 9:40 and arrives 10:25. How long is the ride?", "9+40"),
    ("A film starts at 7 pm and lasts 90 minutes. When does it end?", "7+90"),
    ("A shop opens at 7 am and shuts at 9 pm. How many hours is it open?", "9-7"),
    ("A shop opens at 7:30 in the morning and shuts at 9:15 in the evening. How many minutes is that?", "9-7"),
    ("A plane leaves at 22:30 and lands at 01:15. How many minutes does it fly?", "22-1"),
]


@pytest.mark.parametrize(("text", "written"), CLOCKS)
def test_a_clock_time_is_not_split_and_added(text, written):
    found = check(text, written)[2]
    assert not found.equations
    assert "is a time of day" in found.fault


def test_a_sum_in_any_two_units_gives_the_true_amount():
    rng = random.Random(0)
    names = [name for name, unit in UNITS.items() if name == unit.singular and name not in ("ounce", "pound", "ton")]
    pairs = [(a, b) for a in names for b in names if a != b and is_exact(a, b) and UNITS[a].power == UNITS[b].power]
    for first, second in rng.sample([(a, b) for a, b in pairs if UNITS[a].dimension == UNITS[b].dimension], 60):
        one, other = UNITS[first].plural, UNITS[second].plural
        if UNITS[first].dimension == "money" and "cent" not in first:
            continue
        problem, _, found = check(f"Ann has 37 {one}. Ben has 41 {other}. How many {one} do they have?", "37+41")
        assert solve_equations(found.equations, problem.values).answers == (37 + 41 * size(second) / size(first),)


def test_pint_gives_the_sizes_of_school():
    ratios = "mile foot 5280, gallon cup 16, cup fluid_ounce 8, ton pound 2000, pound ounce 16, decayear month 120"
    for large, small, count in map(str.split, f"{ratios}, century year 100, metric_ton kilogram 1000".split(", ")):
        assert size(large) / size(small) == Fraction(count)
    assert all(size(name) > 0 for name in UNITS)


def test_right_labels_are_not_changed():
    for problem in generated_problems(300):
        given = Prediction(bind_slots(problem.equations, problem.values), 0.0)
        assert with_units(problem, [[given]])[0][0].equations == given.equations, problem.text


def test_pint_is_not_imported_for_a_text_with_one_unit():
    code = (
        "import sys; from esib_fast.data import make_problem; from esib_fast.english.units.check import with_units;"
        "from esib_fast.algebra import parse_equations; from esib_fast.prediction import Prediction;"
        "beam = [Prediction(parse_equations('x = 5 * 1000'), 0.0)];"
        "with_units(make_problem('Jo runs 5 km and 3 km. How many km?'), [beam]); assert 'pint' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
