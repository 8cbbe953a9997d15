"""ABC with a local-linear adjustment (Beaumont, Zhang and Balding 2002), in R. It needs conda."""

fit = external_method(amortized=True, settings={"share_kept": 0.1})


rule fit_abc_regression:
    input:
        fit.input,
    output:
        fit.output,
    log:
        fit.log,
    params:
        **fit.params,
    resources:
        **fit.resources,
    conda:
        "abc_regression/environment.yaml"
    shell:
        "{params.harness} Rscript --vanilla {params.code:q}/fit.R"
