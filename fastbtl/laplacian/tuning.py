"""The solver's constants, each with its reason. Only those under "Accuracy" decide what answer is accepted."""

from typing import NamedTuple


class Patience(NamedTuple):
    """Give up when, at the rate of the last `window` iterations, finishing would cost more than the next stage.

    That stage's costs are in these iterations: to set it up, and for each tenfold cut of the residual.
    """

    window: int
    set_up: float
    per_decade: float


# Accuracy
ERROR_PER_RTOL = 50  # the error allowed in x, relative to its component's largest value, for each unit of rtol
FINEST_ERROR = 1e-12  # relative; x is the sum of many rounded steps, so no rtol asks for less
STEP_MARGIN = 2.0  # on the error that the last step and the recent rate imply, since rates fluctuate
RATE_WINDOW = 6  # iterations over which that rate is taken
SLOWEST_RATE = 0.9  # assumed where there are too few to tell
SLOWEST_MEASURED_RATE = 0.98  # the energy may even rise for a few steps, which would promise no end
FASTEST_RATE = 0.25  # a rate that seems faster is not counted on to last
ROUNDING_MARGIN = 4.0  # units of rounding that a sum of flows may be off by
MOST_HIDDEN = 0.5  # share of the tolerance that rounding in plain sums may take, past which they are compensated
STALE = 1e3  # uneven change in the conductances, past which an old set-up might not see a new weak cut
ILL_CONDITIONED = 1e-7  # relative error that plain sums could cause, from which sums are compensated
SINGLE_CUT = 1e-6  # of the residual, down to which conductances in single precision are as good as exact
SINGLE_SHARE = 1e-5  # likewise, of the error in x
SETTLED_CUT = 1e-4  # of the residual, from which x changes too little for their rounding to matter again
NEGLIGIBLE_SHIFT = 1e-13  # times the weakest cut; the iteration cannot see such a shift, and levelling handles it

# Refinement
DEEPEST_CUT = 1e-12  # of the residual in one run of CG; below it lies rounding noise
RESIDUAL_MARGIN = 0.9  # CG stops at this share of the residual allowed, since the true one is a little larger
ERROR_MARGIN = 0.8  # likewise, of the error allowed
LEAST_GAIN = 4  # on the best error so far, for a round not to count against its stage
MOST_STALLS = 2  # such rounds, at which the next stage takes over
TARGET_EXCESS = 0.3  # error over tolerance, in a round that makes up for another; the residual is cut in proportion
LEAST_FALL = 2  # of the residual in such a round
MOST_ROUNDS = 20  # each gains several digits, or the stage is given up
MOST_ITERATIONS = 1_000  # of one run, for a stage whose count should not grow with the graph
EXACT_SOLVE_SIZE = 5_000  # vertices that the last resort takes: its two dense matrices then need 400 MB

# Shape
DENSE_SIZE = 200  # vertices up to which a dense factor beats any iteration
EDGES_PER_REMOVABLE = 12  # with fewer removable vertices than this, elimination costs more than it saves
MESH_DEGREE = 6  # up to which rows are alike enough to leave unsorted
DEGREE_CLASSES = 128  # sorting finer than this predicts no more branches

# Inner loop
SHORT_ROW = 64  # mean entries up to which a slice is faster than its rows one by one
VERY_SHORT_ROW = 7  # likewise where memory is dear: such a row by itself cannot fill the lanes of one span
CACHED_ENTRIES = 4_000_000  # of a graph that a processor's last cache can about hold
MOST_PADDING = 12  # mean entries a row that a slice may waste
SORTED_WINDOW = 8192  # vertices among which rows are sorted by length, where the order given may be local
REORDERING_WORK = 4  # what moving a vector into that order and back costs for each vertex, in entries
STEPS_BETWEEN_LOOKS = 4  # of CG in compiled code; Python then judges the progress, and lets Ctrl-C through

# Escalation
DEEP = 40  # breadth-first levels; diagonal scaling needs at least one iteration for each
EVEN = 5  # largest degree over the mean, and heaviest edge over the lightest, up to which multigrid beats clusters
COMMUNITIES = 3.3  # depth over that of a random graph as large and as dense, from which there are communities
SPARSE_FRINGE = 1.8  # likewise in a sparse graph with hubs, which make it shallower
DENSE_DEGREE = 32  # mean edges a vertex, from which a fringe is seldom cut off enough to repay clustering
UNEVEN = 30  # heaviest edge over the lightest, from which heavy edges bind a fringe into clusters of their own
JACOBI_PATIENCE = Patience(7, 60, 5)  # measured: clustering and a restart cost 60 iterations, and then 5 a decade
CLUSTERS_PATIENCE = Patience(12, 60, 9)  # measured likewise, against multigrid
CHAINS_PATIENCE = Patience(30, 100, 60)  # multigrid does badly on stiff springs, so it must promise much
MULTIGRID_PATIENCE = Patience(12, 15, 13)  # measured likewise, against randomised elimination
SINGLE_STIFFNESS = 1e11  # condition number up to which search directions may be single precision
SINGLE_RANGE = 1e10  # and the conductances, either way, that its exponent leaves room for

# Many solves
SOLVES_A_BLOCK = 6  # single solves that cost as much as a block of columns, on a real graph
SOLVES_BEFORE_CLUSTERS = 8  # their trial costs about two solves, and on a real graph it often saves a third of each
SOLVES_BEFORE_MULTIGRID = 50  # its trial costs about three, and it is faster on only one graph in five
REUSE_PAYS_WITHIN = 10  # uneven change in the conductances, past which a new set-up repays itself in one full solve
TRIAL_CUT = 1e-5  # of the residual: deep enough to meet the slow modes
LINEAR_TRIAL_CUT = 1e-9  # of the residual, in the solve that chooses the stage for a caller's own iteration
TRIAL_MARGIN = 1.1  # on a challenger's work, which is only an estimate

# Stages
EARLY_FOREST = 100_000  # edges, from which growing the forest repays starting a thread
DENSE_DIRECT_SIZE = 600  # beyond it SuperLU is faster
WIDEST_DIRECT = 5_000  # a breadth-first level this wide fills in as a dense block

# Clusters
CLUSTER_SWEEPS = 3  # the second and the third each save up to a fifth of the iterations
SAMPLED_EDGES = 16  # enough to find the cluster that holds most of a vertex's edges
FEWEST_TO_CLUSTER = 100  # vertices; CG deals with so few slow modes faster than another level would
CLUSTER_WEIGHT = 0.6  # levels overlap in what they correct, so each coarse one is damped
LEAST_SHRINKING = 0.7  # of a level; one that keeps more of the vertices repeats the level below

# Multigrid
STRONG = 0.5  # of the heaviest edge at either end, for an edge to join an aggregate
DOMINANT_SHIFT = 2.0  # times a vertex's conductance: smoothing alone then settles it
STILL_DOMINANT = 0.2  # likewise, for a vertex that an earlier set-up left to the smoother to stay there
CLUSTER_DEGREE = 8  # from this mean degree on, neighbours can outvote a stray edge
DAMPING = 0.85  # of the smoother; measured best from meshes to nearest-neighbour graphs, and convergent below 1
COARSEST = 60  # vertices, whose dense factor costs less than one more level
BUDGET_DECAY = 0.7  # each doubled level may cost this share of the one before, which keeps a cycle O(entries)
SHRINKING_TO_DOUBLE = 4  # of the vertices between doubled levels; small aggregates lose little in a single visit
VERTEX_WORK = 4  # what a level's passes over vectors cost for each vertex, in entries
VISIT_WORK = 2_000  # what starting its passes costs, likewise
LINEAR_STEP = 1.6  # two such steps keep the cycle's spectrum within (0, 1]

# Inverses
EXACT_SIZE = 3_000  # vertices up to which the whole inverse takes about a second
LEAF_SIZE = 40  # vertices of a front that is not cut further: smaller ones cost more in calls than they save
WIDEST_FRONT = 2_500  # vertices; its inverse takes about a second
DEEPEST_DISSECTION = 200  # cuts within cuts; more means that they are too lopsided to help
WORK_PER_ENTRY = 10_000  # multiply-adds of dense algebra that cost as much as the most probes
FILL_PER_ENTRY = 40  # numbers stored; as much memory as a block of probes needs
LEAST_ALLOWANCE = 1_000_000  # entries that any graph is allowed for, which is a second or two
PROBE_RTOL = 1e-3  # the residual at which a probe's error is first judged
BUNDLED_PROBE_RTOL = 1e-5  # stiff springs make up nearly all of the first residual, and hardly any of the error
LARGEST_BUNDLED_BLOCK = 200_000  # vertices; a solve keeps about ten blocks, of 25 MB each
PROBE_ERROR = 0.05  # of a probe, in each vertex's standard deviations; it biases a variance by about its square
