"""Looking at a page as its reader does."""

PAINTED = "await new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)));"


def _map(index):
    return f"document.querySelectorAll('.features')[{index}]"


def picture(page, index=0):
    """A map's pixels, as text that can be compared."""
    return page.evaluate(f"async () => {{ {PAINTED} return {_map(index)}.toDataURL() }}")


def ink(page, index=0):
    """The share of a map that is drawn on."""
    return page.evaluate(
        f"""async () => {{ {PAINTED}
            const canvas = {_map(index)};
            const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
            return new Uint32Array(pixels.buffer).filter(Boolean).length / (canvas.width * canvas.height);
        }}"""
    )


def text_of(page, selector):
    """An element's text, once the maps are drawn."""
    return page.evaluate(f"async () => {{ {PAINTED} return document.querySelector('{selector}').innerText }}")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
