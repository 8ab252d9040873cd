def pytest_addoption(parser):
    parser.addoption("--rehearse", action="store_true", help="use tiny models; the times mean nothing")
