import unittest

from durations import format_duration, parse_duration


class Test(unittest.TestCase):
    def test_round_trip(self):
        for seconds in (0, 59, 60, 3600, 3725, 100000):
            self.assertEqual(parse_duration(format_duration(seconds)), seconds)

    def test_loose_forms(self):
        self.assertEqual(parse_duration("1H 30m"), 5400)

    def test_mistakes(self):
        for text in ("", "90", "1m1m", "5s1h", "1x", "-1s"):
            self.assertRaises(ValueError, parse_duration, text)
