import unittest

from greeter import greet


class Greeting(unittest.TestCase):
    def test_a_missing_name_is_a_stranger(self):
        assert greet(" ").endswith("stranger!")
