# Time one of R's packages on data sets written by r.py, and write back the seconds and the answers.
# Usage: Rscript peers.R JOB FILE N P COUNT DRAWS
# FILE holds COUNT column-major N x (P + 1) float64 matrices, the response last.
args <- commandArgs(TRUE)
n <- as.integer(args[3]); p <- as.integer(args[4]); count <- as.integer(args[5]); draws <- as.integer(args[6])
sets <- array(readBin(args[2], "double", n * (p + 1) * count), c(n, p + 1, count))
names <- paste0("x", seq_len(p))
form <- reformulate(names, "y")
select <- function(X, y, penalty) lmSubsets::lmSelect_fit(cbind(one = 1, X), y, include = 1, penalty = penalty)
selected <- function(found) unlist(found$subset[1, -1])

# Each job is the timed call, and what to read from its result afterwards.
job <- switch(args[1],
  leaps = list(function(X, y) leaps::regsubsets(X, y, nvmax = p, really.big = TRUE),
               function(found) found$ress[-1, 1]),
  lmSubsets = list(function(X, y) lmSubsets::lmSubsets_fit(cbind(one = 1, X), y, include = 1),
                   function(found) found$submodel$RSS[-1]),
  lmSelect = list(function(X, y) select(X, y, "BIC"), selected),
  lmSelect_aic = list(function(X, y) select(X, y, "AIC"), selected),
  forward = list(function(X, y) leaps::regsubsets(X, y, nvmax = p, method = "forward"), function(found) 0),
  backward = list(function(X, y) leaps::regsubsets(X, y, nvmax = p, method = "backward"), function(found) 0),
  three = list(function(X, y) leaps::regsubsets(X, y, nvmax = 3, really.big = TRUE), function(found) 0),
  cv_glmnet = list(function(X, y) glmnet::cv.glmnet(X, y, nlambda = 50, lambda.min.ratio = 0.001), function(found) 0),
  one_lasso = list(function(X, y) glmnet::glmnet(X, y, lambda = 0.05), function(found) 0),
  glmnet = list(function(X, y) glmnet::glmnet(X, y, lambda = 0.001^(0:49 / 49), thresh = 1e-14),
                function(found) colSums(abs(as.matrix(found$beta)))),
  glmnet_default = list(function(X, y) glmnet::glmnet(X, y, lambda = 0.001^(0:49 / 49)),
                        function(found) colSums(abs(as.matrix(found$beta)))),
  lrm = list(function(X, y) rms::validate(rms::lrm(form, data.frame(X, y), x = TRUE, y = TRUE), B = draws),
             function(found) found["Dxy", "index.corrected"] / 2 + 0.5),
  step = list(function(X, y) step(do.call(glm, list(form, binomial, data.frame(X, y))), trace = 0),
              function(found) names %in% names(coef(found))),
  BranchGLM = list(function(X, y) BranchGLM::VariableSelection(form, data.frame(X, y), "binomial", "logit",
                     type = "switch branch and bound", metric = "AIC", showprogress = FALSE),
                   function(found) drop(coef(found))[-1] != 0),
  logistic_glmnet = list(function(X, y) glmnet::glmnet(X, y, "binomial", lambda = 0.1 * 0.001^(0:49 / 49), thresh = 1e-14),
                         function(found) colSums(abs(as.matrix(found$beta)))),
  BAS = list(function(X, y) coef(BAS::bas.lm(form, data.frame(X, y), prior = "BIC", modelprior = BAS::uniform(),
                                             method = "deterministic", n.models = 2^p)),  # or it stops at 2^16
             function(found) c(found$probne0[-1], found$postmean[-1], found$postsd[-1])),
  rms = list(function(X, y) {
               full <- rms::ols(form, data.frame(X, y), x = TRUE, y = TRUE)
               capture.output(found <- rms::validate(full, B = draws, bw = TRUE, rule = "aic", type = "individual"))
               found
             },
             function(found) found["MSE", "index.corrected"]))

run <- function(i) job[[1]](matrix(sets[, 1:p, i], n, dimnames = list(NULL, names)), sets[, p + 1, i])
invisible(run(1))
results <- vector("list", count)
started <- Sys.time()
for (i in seq_len(count)) results[[i]] <- run(i)
seconds <- as.numeric(Sys.time() - started, units = "secs")
writeBin(c(seconds, as.numeric(unlist(lapply(results, job[[2]])))), args[2])
