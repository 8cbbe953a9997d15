"""The parameters of the nearest simulations, from a program that knows only files."""

fit = external_method(amortized=True, settings={"num_kept": 30})


rule fit_NAME:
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
    # conda:
    #     "NAME/environment.yaml"
    shell:
        # After the harness comes your command, in any language. `code` is the folder NAME/.
        "{params.harness} python3 {params.code:q}/fit.py"
