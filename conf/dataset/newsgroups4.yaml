defaults: [newsgroups, _self_]
categories: [comp.graphics, rec.sport.hockey, sci.med, soc.religion.christian]
