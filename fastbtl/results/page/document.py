"""Put the parts of the page together."""

from fastbtl.results.board import BoardOptions, build_board
from fastbtl.results.page.categories import among_players, category_boards
from fastbtl.results.page.chart import leaders_chart
from fastbtl.results.page.coefficients import coefficients_of
from fastbtl.results.page.histories import packed_histories
from fastbtl.results.page.layout import layout_of
from fastbtl.results.page.listings import ROWS_AT_FIRST
from fastbtl.results.page.notes import method_notes, summary_notes
from fastbtl.results.page.section import section_of
from fastbtl.results.page.teams import teams_of
from fastbtl.results.page.templating import render
from fastbtl.results.page.unit import unit_of
from fastbtl.results.view import View
from fastbtl.support.text import printable

TITLE = "Leaderboard"


def page(view: View, options: BoardOptions, title: str) -> str:
    """Write the view's board, and that of each of its groups, as a page that needs no other file."""
    board = build_board(view, options if view.group is None else among_players(options))
    boards = category_boards(view, options)
    unit = unit_of(board)
    teams = teams_of(board, unit)
    histories = packed_histories(board, unit)
    main = section_of(board, unit, options.versus, teams.usual_mates)
    categories = {
        name: section_of(of_category, unit, options.versus, mates={})
        for name, of_category in boards.items()
        if len(of_category.positions)
    }
    is_probed = histories.is_probed or any(each.is_probed for each in (board, *boards.values()))
    return render(
        "page.html",
        title=printable(title),
        summary=list(summary_notes(view, options, empty_categories=len(boards) - len(categories))),
        unit=unit,
        level=options.level if options.intervals else None,
        main=main,
        categories=categories,
        layout=layout_of([section.listings for section in (main, *categories.values())]),
        rows_at_first=ROWS_AT_FIRST,
        chart=leaders_chart(board, unit),
        histories=histories.entries,
        lineups=teams.strongest,
        coefficients=coefficients_of(board, unit),
        notes=list(method_notes(view, options, unit, is_probed=is_probed)),
    )
