from fastbtl.data.rows import rows_of


def points(data):
    """Each item's wins, with a draw as half."""
    ledger = rows_of(data).ledger
    return dict(zip(data.items.tolist(), (ledger.wins + ledger.draws / 2).tolist(), strict=True))
