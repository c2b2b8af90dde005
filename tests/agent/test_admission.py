import random
import unittest

from jetbuild.agent.governor import admission
from jetbuild.agent.governor.admission import RESERVE, Compile, Peaks


def job(number, expected, using=0, sendable=False):
    made = Compile("src/{}.cpp".format(number), number)
    made.expected, made.using, made.sendable = expected, using, sendable
    return made


class Starting(unittest.TestCase):
    def test_the_oldest_goes_first_if_it_fits(self):
        waiting = [job(3, 100), job(2, 500)]
        self.assertIs(admission.next_to_start(waiting, [job(1, 500)], 1000 + RESERVE), waiting[1])

    def test_what_a_running_compile_will_yet_need_is_not_free(self):
        self.assertIsNone(admission.next_to_start([job(2, 600)], [job(1, 1000, using=100)], 1400))

    def test_a_compile_that_outgrew_its_guess_counts_in_full(self):
        self.assertIsNone(admission.next_to_start([job(2, 600)], [job(1, 100, using=1000)], 600))

    def test_a_file_larger_than_the_board_is_tried_alone(self):
        giant = job(1, 9000)
        self.assertIs(admission.next_to_start([giant], [], 1000), giant)

    def test_the_largest_that_fits_passes_a_waiting_giant(self):
        waiting = [job(2, 1400), job(3, 200), job(4, 500), job(5, 900)]
        self.assertIs(admission.next_to_start(waiting, [job(1, 1400)], 2000 + RESERVE), waiting[2])

    def test_an_endless_stream_of_small_files_starves_no_giant(self):
        for seed in range(20):
            chance = random.Random(seed)
            running, giant = [job(number, 400) for number in range(3)], job(3, 1500)
            waiting = [giant]
            for number in range(4, 200):
                waiting.append(job(number, chance.choice([100, 300, 500])))
                chosen = admission.next_to_start(waiting, running, 2000)
                if chosen is giant:
                    break
                if chosen:
                    waiting.remove(chosen)
                    running.append(chosen)
                else:
                    running.pop(chance.randrange(len(running)))
            self.assertIs(chosen, giant)


class Stopping(unittest.TestCase):
    def test_the_youngest_is_stopped_only_when_memory_is_short(self):
        running = [job(2, 100), job(1, 900)]
        self.assertIs(admission.next_to_stop(running, admission.LOW_WATER - 1), running[1])
        self.assertIsNone(admission.next_to_stop(running, admission.LOW_WATER))

    def test_the_only_compile_is_left_to_finish(self):
        self.assertIsNone(admission.next_to_stop([job(1, 900)], 0))

    def test_more_is_expected_of_a_stopped_compile(self):
        stopped = job(1, 400)
        stopped.peak = 800
        stopped.floor = admission.after_stop(stopped)
        Peaks({stopped.name: 400}).update([stopped])
        self.assertGreater(stopped.expected, 800)


class Guessing(unittest.TestCase):
    def test_a_new_file_is_like_its_neighbours_of_the_same_language(self):
        peaks = Peaks({"a/1.cpp": 900, "a/2.cpp": 1000, "a/3.cpp": 2000, "a/4.c": 30, "b/5.cpp": 200})
        self.assertEqual(peaks.expect("a/new.cpp"), 1000)
        self.assertEqual(peaks.expect("a/new.cu"), admission.FIRST_GUESS[".cu"])
        self.assertEqual(peaks.expect("scan/a/new.cu"), admission.FIRST_GUESS[""])

    def test_a_hit_in_the_cache_teaches_nothing(self):
        peaks = Peaks({"a/old.cpp": 900})
        peaks.learn("a/old.cpp", 40)
        peaks.learn("a/new.cpp", 10)
        self.assertEqual(peaks.known, {"a/old.cpp": 900})


class Helped(unittest.TestCase):
    def setUp(self):
        self.nvcc = job(0, 1000)
        self.waiting = [self.nvcc] + [job(number, 1500, sendable=True) for number in range(1, 20)]

    def test_only_the_preprocessor_needs_memory_here(self):
        admission.candidates(self.waiting, 1, 4, 0)
        self.assertEqual([each.need() for each in self.waiting[:2]], [1000, admission.PREPARING])

    def test_the_board_compiles_too_when_helpers_are_full_but_keeps_a_core_for_them(self):
        self.assertEqual(admission.candidates(self.waiting, 2, 4, 99), self.waiting)
        self.assertFalse(any(each.sending for each in self.waiting))
        self.assertEqual(admission.candidates(self.waiting, 1, 4, 99), [self.nvcc])

    def test_the_last_few_files_wait_for_a_helper(self):
        self.assertEqual(admission.candidates(self.waiting[:3], 4, 4, 99), [self.nvcc])

    def test_with_no_helper_everything_is_compiled_here(self):
        admission.candidates(self.waiting, 1, 4, 0)
        self.assertEqual(admission.candidates(self.waiting, 1, 0, 0), self.waiting)
        self.assertFalse(any(each.sending for each in self.waiting))
