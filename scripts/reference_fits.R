# Invents the small data sets in tests/reference, and fits them with R's own packages.
# Run it from the top of the checkout: Rscript scripts/reference_fits.R

library(survival)
options(warn = 2)  # a fit that does not converge must not become a reference

FOLDER <- file.path("tests", "reference")
PACKAGES <- c("BradleyTerry2", "brglm", "brglm2", "jsonlite", "qvcalc", "sandwich", "survival", "VGAM")

TRUTH <- c(A = 0.9, B = 0.6, C = 0.3, D = 0.1, E = -0.2, F = -0.7, G = -1)
ITEMS <- names(TRUTH)
REFERENCE <- "A"  # R holds this item's score at 0
FREE <- setdiff(ITEMS, REFERENCE)
ANCHORS <- c(A = 2, F = 0.25)
JUDGES <- sprintf("j%02d", 1:12)
COVARIATES <- c("home", "rest")

TIGHT <- glm.control(epsilon = 1e-15, maxit = 200)


# ---- Invented data ----

# Some items play more than others, and each judge has tastes of their own. A game within `margin` is a draw.
invent_games <- function(count, margin) {
  sides <- replicate(count, sample(ITEMS, 2, prob = c(3, 1, 2, 3, 1, 2, 2)))
  games <- data.frame(a = sides[1, ], b = sides[2, ])
  games$judge <- sample(JUDGES, count, replace = TRUE)
  games$home <- rbinom(count, 1, 0.7)
  games$rest <- sample(-3:3, count, replace = TRUE)

  taste <- matrix(rnorm(length(JUDGES) * length(ITEMS), sd = 0.6), length(JUDGES), dimnames = list(JUDGES, ITEMS))
  form_a <- TRUTH[games$a] + taste[cbind(games$judge, games$a)]
  form_b <- TRUTH[games$b] + taste[cbind(games$judge, games$b)]
  lead <- form_a - form_b + 0.4 * games$home + 0.15 * games$rest + rlogis(count)
  games$outcome <- ifelse(abs(lead) < margin, 0.5, as.numeric(lead > 0))
  games
}

# A round robin in which A never loses and G never wins, so that the likelihood has no maximum.
invent_unbeaten <- function() {
  sides <- combn(ITEMS, 2)
  pairs <- data.frame(a = sides[1, ], b = sides[2, ])
  games <- sample(1:5, nrow(pairs), replace = TRUE)
  chance <- plogis(TRUTH[pairs$a] - TRUTH[pairs$b])
  chance[pairs$a == "A" | pairs$b == "G"] <- 1
  pairs$wins_a <- rbinom(nrow(pairs), games, chance)
  pairs$wins_b <- games - pairs$wins_a
  pairs
}

# `place` has no ties. In `tied_place`, those who finish close together share a place.
invent_race <- function(race) {
  item <- sample(ITEMS, sample(3:6, 1))
  gumbel <- -log(rexp(length(item)))
  time <- -(TRUTH[item] + gumbel)
  data.frame(race, item, place = rank(time), tied_place = rank(round(2 * time), ties.method = "min"))
}


# ---- Design matrices ----

indicators <- function(labels) {
  columns <- 1 * outer(labels, ITEMS, "==")
  colnames(columns) <- ITEMS
  columns
}

# A column for each of `items`, which is 1 where it is side a and -1 where it is side b, and then the covariates.
design <- function(games, covariates = NULL, items = FREE) {
  incidence <- indicators(games$a) - indicators(games$b)
  cbind(incidence[, items], as.matrix(games[covariates]))
}


# ---- What is kept of a fit ----

# R calls the columns of a matrix x "xB", "xC" and so on, and BTm calls them "teamB" and "teamC".
plain <- function(names) sub("^(x|team)", "", names)

estimates <- function(model) setNames(coef(model), plain(names(coef(model))))

with_plain_names <- function(covariance) {
  dimnames(covariance) <- lapply(dimnames(covariance), plain)
  covariance
}

# The covariance of all the scores, with zeros for those that were held still.
of_items <- function(covariance) {
  fitted <- intersect(ITEMS, rownames(covariance))
  whole <- matrix(0, length(ITEMS), length(ITEMS), dimnames = list(ITEMS, ITEMS))
  whole[fitted, fitted] <- covariance[fitted, fitted]
  whole
}

standard_errors <- function(covariance) setNames(sqrt(diag(covariance)), rownames(covariance))

errors <- function(covariance, anchored) {
  covariance <- with_plain_names(covariance)
  scores <- of_items(covariance)
  all <- standard_errors(covariance)
  kept <- list(coef = as.list(all[names(all) %in% COVARIATES]))
  if (anchored) {
    kept$scores <- as.list(standard_errors(scores))
    return(kept)
  }
  centring <- diag(length(ITEMS)) - 1 / length(ITEMS)
  dimnames(centring) <- dimnames(scores)
  kept$scores <- as.list(standard_errors(centring %*% scores %*% centring))
  kept$gaps <- as.list(standard_errors(scores))
  kept
}

# Scores are centred, unless some are given. `covariances` is named by fastbtl's kinds of error.
report <- function(model, covariances = list(model = vcov(model)), anchors = NULL) {
  found <- estimates(model)
  anchored <- !is.null(anchors)
  held <- if (anchored) anchors else setNames(0, REFERENCE)
  scores <- c(held, found)[ITEMS]
  if (!anchored) {
    scores <- scores - mean(scores)
  }
  list(
    scores = as.list(scores),
    coef = as.list(found[names(found) %in% COVARIATES]),
    stderr = lapply(covariances, errors, anchored)
  )
}

# With type = "HC0", vcovCL applies only the factor G / (G - 1) for G clusters, which makes CR1.
by_judge <- function(model, judge) sandwich::vcovCL(model, cluster = judge, type = "HC0", cadjust = TRUE)

every_covariance <- function(model, judge) {
  list(model = vcov(model), sandwich = sandwich::vcovHC(model, type = "HC0"), cluster = by_judge(model, judge))
}


# ---- Fits ----

fit_binomial <- function(games, link, covariates = NULL) {
  x <- design(games, covariates)
  model <- glm(games$outcome ~ 0 + x, family = binomial(link), control = TIGHT)
  kept <- report(model, every_covariance(model, games$judge))
  kept$log_likelihood <- as.numeric(logLik(model))
  kept
}

# quasibinomial accepts a share of 0.5. Its dispersion is not wanted, and cancels from a sandwich.
fit_half_wins <- function(games, covariates) {
  x <- design(games, covariates)
  model <- glm(games$outcome ~ 0 + x, family = quasibinomial, control = TIGHT)
  covariances <- every_covariance(model, games$judge)
  covariances$model <- vcov(model, dispersion = 1)
  report(model, covariances)
}

fit_anchored <- function(games, covariates = NULL) {
  x <- design(games, covariates, items = setdiff(ITEMS, names(ANCHORS)))
  known <- drop(design(games, items = names(ANCHORS)) %*% ANCHORS)
  model <- glm(games$outcome ~ 0 + x, offset = known, family = binomial, control = TIGHT)
  kept <- report(model, every_covariance(model, games$judge), ANCHORS)
  kept$log_likelihood <- as.numeric(logLik(model))
  kept
}

# Three Poisson counts a game, for a win, a draw and a loss. A free level for each game makes them a multinomial.
fit_davidson <- function(games, covariates = NULL) {
  gap <- design(games, covariates)
  x <- rbind(gap / 2, 0 * gap, -gap / 2)
  game <- factor(rep(seq_len(nrow(games)), times = 3))
  cell <- rep(c(1, 0.5, 0), each = nrow(games))
  happened <- as.numeric(games$outcome[game] == cell)
  log_nu <- as.numeric(cell == 0.5)
  model <- glm(happened ~ 0 + game + x + log_nu, family = poisson, control = TIGHT)

  covariances <- list(
    model = vcov(model),
    sandwich = sandwich::vcovCL(model, cluster = game, type = "HC0", cadjust = FALSE),
    cluster = by_judge(model, games$judge[game])
  )
  kept <- report(model, covariances)
  kept$draw <- exp(coef(model)[["log_nu"]])
  for (kind in names(covariances)) {
    kept$stderr[[kind]]$draw <- kept$draw * sqrt(covariances[[kind]]["log_nu", "log_nu"])  # the delta method
  }
  kept$log_likelihood <- sum(happened * log(fitted(model)))
  kept
}

# A cumulative logit with thresholds at -tau and tau. VGAM's errors use the expected information, as fastbtl's do.
fit_rao_kupper <- function(games, covariates = NULL) {
  x <- design(games, covariates)
  result <- ordered(games$outcome)
  model <- VGAM::vglm(
    result ~ x,
    family = VGAM::cumulative(reverse = TRUE),
    constraints = list("(Intercept)" = rbind(1, -1), x = rbind(1, 1)),
    criterion = "coefficients",
    epsilon = 1e-11,
    maxit = 200
  )
  covariance <- VGAM::vcov(model)
  kept <- report(model, list(model = covariance))
  kept$draw <- coef(model)[["(Intercept)"]]
  kept$stderr$model$draw <- sqrt(covariance["(Intercept)", "(Intercept)"])
  kept$log_likelihood <- VGAM::logLik(model)
  kept
}

fit_firth <- function(wins_a, wins_b, x) {
  model <- glm(
    cbind(wins_a, wins_b) ~ 0 + x,
    family = binomial,
    method = brglm2::brglmFit,
    type = "AS_mean",
    epsilon = 1e-12,
    maxit = 1000
  )
  report(model)
}

side <- function(labels, home = 0) data.frame(team = factor(labels, ITEMS), home)

fit_btm_with_home <- function(games) {
  a <- side(games$a, games$home)
  b <- side(games$b)
  model <- BradleyTerry2::BTm(games$outcome, a, b, ~ team + home, id = "team", control = TIGHT)
  report(model)
}

fit_btm_with_bias_reduction <- function(pairs) {
  wins <- cbind(pairs$wins_a, pairs$wins_b)
  a <- side(pairs$a)
  b <- side(pairs$b)
  tight <- brglm::brglm.control(br.epsilon = 1e-12, br.maxit = 1000)
  model <- BradleyTerry2::BTm(wins, a, b, ~team, id = "team", br = TRUE, control.brglm = tight)
  report(model)
}

# Plackett-Luce is Cox's model with a stratum for each race. An entrant who is not `picked` is censored.
fit_luce <- function(races, place, picked) {
  x <- indicators(races$item)[, FREE]
  tight <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 200)
  model <- coxph(Surv(place, picked) ~ x + strata(races$race), ties = "breslow", control = tight)
  kept <- report(model)
  kept$log_likelihood <- as.numeric(logLik(model))
  kept
}

quasi_errors <- function(games) {
  x <- design(games)
  model <- glm(games$outcome ~ 0 + x, family = binomial, control = TIGHT)
  covariance <- of_items(with_plain_names(vcov(model)))
  quasi <- qvcalc::qvcalc(covariance, estimates = c(0, coef(model)), labels = ITEMS)
  as.list(setNames(quasi$qvframe$quasiSE, ITEMS))
}


# ---- The files ----

set.seed(1, kind = "Mersenne-Twister", normal.kind = "Inversion", sample.kind = "Rejection")
games <- invent_games(240, margin = 0)
draws <- invent_games(240, margin = 0.6)
unbeaten <- invent_unbeaten()
races <- do.call(rbind, lapply(1:60, invent_race))

last_place <- ave(races$tied_place, races$race, FUN = max)
fits <- list(
  logit = fit_binomial(games, "logit"),
  logit_covariates = fit_binomial(games, "logit", COVARIATES),
  probit = fit_binomial(games, "probit"),
  probit_covariates = fit_binomial(games, "probit", COVARIATES),
  half_wins_covariates = fit_half_wins(draws, COVARIATES),
  anchored = fit_anchored(games),
  anchored_covariates = fit_anchored(games, COVARIATES),
  davidson = fit_davidson(draws),
  davidson_covariates = fit_davidson(draws, COVARIATES),
  rao_kupper = fit_rao_kupper(draws),
  rao_kupper_covariates = fit_rao_kupper(draws, COVARIATES),
  firth_unbeaten = fit_firth(unbeaten$wins_a, unbeaten$wins_b, design(unbeaten)),
  firth_covariates = fit_firth(games$outcome, 1 - games$outcome, design(games, COVARIATES)),
  btm_home = fit_btm_with_home(games),
  btm_unbeaten = fit_btm_with_bias_reduction(unbeaten),
  rankings = fit_luce(races, races$place, picked = races$place > 0),
  tied_rankings = fit_luce(races, races$tied_place, picked = races$tied_place < last_place),
  choices = fit_luce(races, races$place, picked = races$place == 1)
)

versions <- list(R = as.character(getRversion()))
for (package in PACKAGES) {
  versions[[package]] <- packageDescription(package)$Version
}

tables <- list(games = games, draws = draws, unbeaten = unbeaten, races = races)
for (name in names(tables)) {
  write.csv(tables[[name]], file.path(FOLDER, paste0(name, ".csv")), quote = FALSE, row.names = FALSE)
}

expected <- list(
  versions = versions,
  reference = REFERENCE,
  anchors = as.list(ANCHORS),
  fits = fits,
  quasi_stderr = quasi_errors(games)
)
jsonlite::write_json(expected, file.path(FOLDER, "expected.json"), auto_unbox = TRUE, digits = 9, pretty = TRUE)
