"""The colours of every chart and page."""

INK, MUTED, GRID = "#1b2330", "#566070", "#e7eaef"
# Greys, so that none is taken for a compared value.
BASELINE, OTHERS, ACCENT = "#3a3f47", "#7c8aa0", "#566a8a"

# Okabe and Ito's colours for colour-blind readers, without the yellow that white swallows; then four of Paul Tol's.
PALETTE = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933", "#882255", "#ddcc77",
)  # fmt: skip

# Steep at the start, since a confusion of 2% must not look like none.
BLUES = {0.0: "#f4f7fa", 0.02: "#d3e5f3", 0.1: "#94c1e0", 0.5: "#3585bf", 1.0: "#0a3a6b"}


def colours(count: int) -> list[str]:
    """A colour for each of `count` values; viridis once the palette would have to repeat."""
    if count <= len(PALETTE):
        return list(PALETTE[:count])
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    return [to_hex(colormaps["viridis"](0.92 * place / (count - 1))) for place in range(count)]
