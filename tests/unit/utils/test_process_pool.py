from evenscan.utils.process_pool import map_in_processes


def test_results_are_in_the_order_of_the_items():
    assert list(map_in_processes(abs, range(0, -200, -1))) == list(range(200))
