"""The real R2jags, on the same job that the JAGS engine takes."""

import re

from bridge.engines import r
from bridge.engines.jags import JagsRun
from bridge.engines.jags_chains import Job, Stage
from bridge.engines.jags_console import JagsMessage
from bridge.result.columns import gather_nodes

# sims.array is read, because sims.list shuffles the draws and fills holes with other cells' values.
_FIT = """
function(text, data, inits, nodes, seed, modules, arguments, updates) {
    loadNamespace("R2jags")
    file <- tempfile()
    on.exit(unlink(file))
    writeLines(text, file, useBytes = TRUE)
    # Modules stay loaded from call to call, and their order decides the samplers.
    for (module in setdiff(rjags::list.modules(), c("basemod", "bugs"))) rjags::unload.module(module)
    set.seed(seed, kind = "default", normal.kind = "default", sample.kind = "default")
    inputs <- list(data = data, inits = inits, parameters.to.save = nodes, model.file = file,
                   jags.module = unlist(modules), progress.bar = "none")
    log <- capture.output(fit <- do.call(R2jags::jags, c(inputs, arguments)))
    for (more in updates) fit <- update(fit, n.iter = more[1], n.thin = more[2])
    output <- fit$BUGSoutput
    list(draws = output$sims.array, names = dimnames(output$sims.array)[[3]], log = log,
         pD = output$pD, DIC2 = output$DIC2, jags = as.character(rjags::jags.version()))
}
"""
_GRAPH_COUNTS = {
    "observed_nodes": "Observed stochastic nodes",
    "unobserved_nodes": "Unobserved stochastic nodes",
    "graph_size": "Total graph size",
}


def sample(
    job: Job, seed: int, arguments: dict[str, object], updates: list[Stage]
) -> tuple[JagsRun, dict[str, int]]:
    """The run, and the counts that JAGS prints of its graph."""
    try:
        fit = r.call(
            _FIT,
            text=job.text,
            data=job.data,
            inits=job.inits,
            nodes=job.nodes,
            seed=seed,
            modules=list(job.modules),
            arguments=arguments,
            updates=[[stage.iterations, stage.thin] for stage in updates],
        )
    except r.RError as error:
        if re.search("RUNTIME ERROR|Error in node|Error parsing model", str(error)):
            raise JagsMessage(str(error).removeprefix("R says: ")) from None
        raise
    posterior, _ = gather_nodes(fit["names"].tolist(), fit["draws"].swapaxes(0, 1))
    if absent := [node for node in job.nodes if node not in posterior]:  # R2jags only warns
        raise JagsMessage(f"Cannot monitor {absent[0]}: it is not a node of the model")
    run = JagsRun(posterior, {"JAGS": str(fit["jags"][0]), **r.versions("R2jags", "rjags")})
    if fit["DIC2"] is not None:
        run.penalised_deviance = (fit["DIC2"][0] - fit["pD"][0], fit["pD"][0])
    log = "\n".join(fit["log"])
    return run, {
        key: int(found[1])
        for key, label in _GRAPH_COUNTS.items()
        if (found := re.search(rf"{label}: (\d+)", log))
    }
