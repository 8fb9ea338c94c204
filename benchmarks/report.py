"""Markdown tables of timings, and the choice of a benchmark's sections."""

import argparse


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def show(timing):
    text = f"{timing.seconds:.2f} s" if timing.seconds >= 0.1 else f"{timing.seconds * 1000:#.3g} ms"
    return text if timing.peak_bytes is None else f"{text}, {timing.peak_bytes >> 20} MiB"


def ratio(peer, timing):
    """How many times faster than the peer."""
    value = peer.seconds / timing.seconds
    return f"{value:.1f}x" if value >= 1 else f"{value:.2g}x"


def chosen_sections(description, *sections):
    """The functions that the command line names, or all of them."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="by default all")
    names = parser.parse_args().sections or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"no such section: {', '.join(unknown)}")
    return [by_name[name] for name in names]
